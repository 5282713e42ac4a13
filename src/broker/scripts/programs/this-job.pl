# Describes and signals the job that the command runs in.
use strict;
use POSIX qw(strftime);
our $directory;

sub job_fact { return (read_file("$directory/facts") =~ /(?:^|\0)$_[0]=([^\0]*)/)[0] }

sub duration {
  my $days = int($_[0] / 86400);
  return ($days ? "$days-" : '') . strftime('%H:%M:%S', gmtime $_[0]);
}

sub instant { return strftime('%Y-%m-%dT%H:%M:%S', localtime $_[0]) }

sub array_fields {
  return defined $ENV{SLURM_ARRAY_JOB_ID} ? "ArrayJobId=$ENV{SLURM_ARRAY_JOB_ID} ArrayTaskId=$ENV{SLURM_ARRAY_TASK_ID} " : '';
}

# As `scontrol show job` prints it, in the fields that have a meaning here.
sub job_description {
  my ($start, $end) = @ENV{qw(SLURM_JOB_START_TIME SLURM_JOB_END_TIME)};
  return join("\n   ",
    "JobId=$ENV{SLURM_JOB_ID} " . array_fields() . "JobName=$ENV{SLURM_JOB_NAME}",
    "UserId=$ENV{SLURM_JOB_USER}($ENV{SLURM_JOB_UID})",
    'JobState=RUNNING Reason=None Restarts=' . ($ENV{SLURM_RESTART_COUNT} // 0),
    'RunTime=' . duration(time - $start) . ' TimeLimit=' . duration($end - $start),
    'StartTime=' . instant($start) . ' EndTime=' . instant($end),
    "Partition=$ENV{SLURM_JOB_PARTITION}",
    "NodeList=$ENV{SLURM_JOB_NODELIST}",
    "BatchHost=$ENV{SLURMD_NODENAME}",
    "NumNodes=$ENV{SLURM_JOB_NUM_NODES} NumCPUs=" . job_cpus() . ' NumTasks=' . ($ENV{SLURM_NTASKS} // $ENV{SLURM_JOB_NUM_NODES}) . ' CPUs/Task=' . ($ENV{SLURM_CPUS_PER_TASK} // 1),
    map "$_=" . job_fact($_), qw(Command WorkDir StdErr StdIn StdOut)) . "\n\n";
}

# Slurm's own description names the driver's script, directory and array.
sub with_true_fields {
  my ($text) = @_;
  $text =~ s/ArrayJobId=\d+ ArrayTaskId=\S+ //;
  $text =~ s/JobName=.*?\.gridlark-\S+/array_fields() . "JobName=$ENV{SLURM_JOB_NAME}"/e;
  $text =~ s/\b$_=.*?(?= \w+=| *$)/"$_=" . job_fact($_)/me for qw(Command WorkDir StdErr StdIn StdOut);
  return $text;
}

# As `squeue --noheader --format` prints it. Undefined for any other form, or a letter that has no meaning here.
sub job_listing {
  my ($format) = join("\0", '', @_) =~ /\0(?:-h?o\0?|--format[=\0])([^\0]+)/ or return;
  return unless grep /^(-ho?|--noheader)$/, @_;
  my ($start, $end) = @ENV{qw(SLURM_JOB_START_TIME SLURM_JOB_END_TIME)};
  my $short = sub { duration($_[0] > 0 ? $_[0] : 0) =~ s/^(?:00:)?0?(?=\d[:\d]+$)//r };
  my %value = (
    A => $ENV{SLURM_JOB_ID}, i => $ENV{SLURM_JOB_ID}, j => $ENV{SLURM_JOB_NAME}, u => $ENV{SLURM_JOB_USER}, T => 'RUNNING', t => 'R',
    P => $ENV{SLURM_JOB_PARTITION}, N => $ENV{SLURM_JOB_NODELIST}, D => $ENV{SLURM_JOB_NUM_NODES}, C => job_cpus(),
    L => $short->($end - time), l => $short->($end - $start), M => $short->(time - $start), S => instant($start), e => instant($end),
    o => job_fact('Command'), Z => job_fact('WorkDir'),
  );
  return if grep !defined $value{$_}, $format =~ /%\.?\d*(.)/g;
  return $format =~ s/%(\.?)(\d*)(.)/$2 ? sprintf $1 ? '%*.*s' : '%-*.*s', $2, $2, $value{$3} : $value{$3}/ger . "\n";
}

sub signal_this_job {
  my ($words) = @_;
  my ($signal) = map uc, $words =~ / (?:-s ?|--signal[= ])(?:SIG)?(\w+)/i;
  my $script = job_fact('pid');
  return end_group(getpgrp $script) unless defined $signal;
  return signal_with_descendants($signal, $script) if $words =~ / (-f|--full) /;
  return kill $signal, $script if $words =~ / (-b|--batch) /;
  opendir my $files, $directory or return;
  signal_with_descendants($signal, map { split ' ', read_file("$directory/$_") } grep /^step\./, readdir $files);
}

# A job that Slurm itself had cancelled would count as lost, and be run again.
sub end_group {
  my ($group) = @_;
  { local $SIG{TERM} = 'IGNORE'; kill 'TERM', -$group }
  return if fork;
  close $_ for \*STDOUT, \*STDERR;
  sleep 5;
  kill 'KILL', -$group;
}

1;
