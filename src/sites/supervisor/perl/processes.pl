# Finds and signals a job's processes. A supervisor runs one job at a time, so all its descendants are that job's.
use strict;
our $is_subreaper;

our $TICKS_PER_SECOND = 100;
my $has_proc = $^O eq 'linux' && -e "/proc/$$/stat";
my $FORKED_WITHOUT_EXEC = 0x40;
# Ids of other people's processes, which need not be read again. An id may be reused, so they are forgotten now and then.
my (%others, $others_expire);
my $OTHERS_SECONDS = 30;
# Ids are given out in rising order, and take longer than this to come round.
my $ROUND_SECONDS = 2;

sub forget_others { $others_expire = 0 }

sub read_processes {
  return map {
    my ($name, $rest) = read_start("/proc/$_/stat") =~ /\((.*)\) (.*)/s;
    my @field = split ' ', $rest // '';
    @field ? {
      pid => $_, name => $name, state => $field[0], parent => $field[1], group => $field[2], start => $field[19],
      is_copy => $field[6] & $FORKED_WITHOUT_EXEC, ticks => $field[11] + $field[12], size => $field[20],
      blocked => $field[29], caught => $field[31], faults => $field[7],
    } : ();
  } @_;
}

sub processes_in_proc {
  my ($job) = @_;
  my $now = now();
  ($others_expire, %others) = $now + $OTHERS_SECONDS if $now >= ($others_expire // 0);
  opendir my $proc, '/proc' or return;
  my @ids = grep /^\d/, readdir $proc;
  %others = map { ($_ => 1) } 0, grep $others{$_}, @ids;
  if ($job->{pid} && $now < $job->{forked} + $ROUND_SECONDS) {
    my ($latest) = read_start('/proc/loadavg') =~ /(\d+)$/;
    $others{$_} = 1 for grep $_ < $job->{pid} && ($latest >= $job->{pid} || $_ > $latest), $latest ? @ids : ();
  }
  return read_processes(grep !$others{$_}, @ids);
}

# Whether none of the job's known processes has run since the last call, so that there can be no new one. To list every
# process costs each supervisor more as there are more jobs, and only idle jobs can far outnumber the CPUs.
sub is_idle {
  my ($job) = @_;
  return 0 unless $has_proc;
  my $before = $job->{activity};
  $job->{activity} = join ' ', map {
    (identity($_), @$_{qw(ticks faults)}, read_start("/proc/$_->{pid}/status") =~ /ctxt_switches:\s*(\d+)/g)
  } read_processes($job->{processes} ? map $_->{pid}, @{ $job->{processes} } : $job->{pid});
  return $job->{activity} && $job->{activity} eq $before;
}

sub processes_in_ps {
  local @ENV{qw(PATH LC_ALL TZ)} = ('/bin:/usr/bin', 'C', 'UTC');
  my $pid = open my $ps, '-|', 'ps', '-A', map { ('-o', "$_=") } qw(pid ppid pgid state lstart comm) or return;
  return grep $_->{pid} != $pid, map {
    /^\s*(\d+)\s+(\d+)\s+(\d+)\s+(\S)\S*\s+(.*?\s\d{4})\s+(?:.*\/)?(.*)/
      ? { pid => $1, parent => $2, group => $3, state => $4, start => $5, name => $6 } : ();
  } <$ps>;
}

# With its start, an id names one process for good.
sub identity { "$_[0]{pid} $_[0]{start}" }

# Parents come before their children. Zombies are among them.
sub job_processes {
  my ($job) = @_;
  my @all = $has_proc ? processes_in_proc($job) : processes_in_ps();
  my (%children, %is_found);
  push @{ $children{ $_->{parent} } }, $_ for @all;
  my $with_descendants = sub {
    my @found;
    while (my $process = shift) {
      next if $process->{pid} == $$ || $is_found{ $process->{pid} }++;
      push @found, $process;
      push @_, @{ $children{ $process->{pid} } // [] };
    }
    return @found;
  };
  my @roots = @{ $children{$$} // [] };
  unless ($is_subreaper) {
    # Orphans leave the tree. What remains to go by is the job's group, while that lasts, and what was seen before.
    my @in_group = grep $job->{group} && $_->{group} == $job->{group}, @all;
    delete $job->{group} unless @in_group;
    push @roots, @in_group, grep $job->{seen}{ identity($_) }, @all;
  }
  my @own = $with_descendants->(@roots);
  $job->{seen} = { map { (identity($_) => 1) } @own };
  # One whose parent has just ended is in neither list, and is read again.
  $others{ $_->{pid} } = 1 for $with_descendants->(grep $others{ $_->{parent} }, @all);
  return @own;
}

# Such a process still has its parent's handlers, and is about to lose them in exec.
sub is_just_forked {
  my ($process) = @_;
  return $process->{is_copy} && read_start('/proc/uptime') - $process->{start} / $TICKS_PER_SECOND < 1;
}

# Slurm's own, whose tasks are not its descendants.
sub is_srun { $_[0]{name} eq 'srun' && (readlink("/proc/$_[0]{pid}/exe") // '') =~ m{/srun$} }

# Returns false once all that is left belongs to another user, as after sudo.
sub kill_processes {
  my @processes = @_;
  # A signal to a group also reaches a child that is being forked.
  my %groups = map { ($_->{group} => 1) } @processes;
  delete @groups{ 0, 1, getpgrp, getpgrp getppid };
  kill 'KILL', map -$_, keys %groups;
  my @living = grep $_->{state} ne 'Z', @processes;
  my $EPERM = 1;
  my $refused = grep !kill('KILL', $_->{pid}) && $! == $EPERM, @living;
  return !@living || $refused < @living;
}
