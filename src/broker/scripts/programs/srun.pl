#!/usr/bin/perl
# `srun`, for a script at a site that is not Slurm. It starts a step's tasks on this machine, within the CPUs and
# GPUs that the job holds. They are the job's descendants, so they end with the job.
use strict;
use Fcntl qw(:flock F_SETFL O_NONBLOCK);
use POSIX qw(:sys_wait_h :signal_h ceil floor);
BEGIN { require($0 =~ s{[^/]*$}{$_}r) for 'job.pl', 'srun-options.pl' }
our $directory;

my @arguments = @ARGV;
my %option = read_options();
my $step = plan_step(%option);
my @commands = task_commands($step, %option);
if (defined $ENV{GRIDLARK_MPI_STEP}) {
  ($step->{id}, @{ $step->{devices} }) = split ' ', delete $ENV{GRIDLARK_MPI_STEP};
  become_task($ENV{PMI_RANK} // $ENV{PMIX_RANK} // $ENV{OMPI_COMM_WORLD_RANK});
}
my @locks = wait_for_room();
my $launcher = mpi_launcher();
delete $option{label} if $launcher;
exit run_tasks();

sub program_path {
  my ($name) = @_;
  return (grep -f && -x, $name =~ m{/} ? $name : map "$_/$name", split(/:/, $ENV{PATH}), '.')[0];
}

# Ranks that nothing introduces to each other would each run as the only one, so MPI's own launcher starts them.
sub mpi_launcher {
  my $type = $option{mpi} // $ENV{SLURM_MPI_TYPE};
  return if $step->{tasks} == 1 || $type eq 'none';
  local $ENV{GRIDLARK_PROGRAM} = program_path($commands[0][0]);
  my ($library) = `ldd -- "\$GRIDLARK_PROGRAM" 2>/dev/null` =~ /\b(libmpi.*)/;
  return unless $type || $library;
  # Debian may have two kinds of MPI, and gives each launcher a name of its own.
  my $own = $library =~ m{^libmpich.* => (/usr)?/lib/} ? program_path('mpiexec.mpich') : undef;
  return $own // program_path('mpiexec') // ($library && fail('this job is not at a Slurm site, so an MPI program needs mpiexec on the PATH'));
}

sub become_mpi_launcher {
  $ENV{GRIDLARK_MPI_STEP} = "$step->{id} @{ $step->{devices} }";
  # The step has its CPUs already, so the launcher must neither ask srun for more nor count them itself.
  @ENV{qw(HYDRA_LAUNCHER I_MPI_HYDRA_BOOTSTRAP OMPI_MCA_rmaps_base_oversubscribe OMPI_MCA_hwloc_base_binding_policy)} = qw(fork fork 1 none);
  @ENV{qw(OMPI_ALLOW_RUN_AS_ROOT OMPI_ALLOW_RUN_AS_ROOT_CONFIRM)} = (1, 1);
  exec $launcher, '-n', $step->{tasks}, $0, @arguments or POSIX::_exit(127);
}

sub become_task {
  my ($rank) = @_;
  !defined $option{chdir} or chdir $option{chdir} or fail("couldn't chdir to $option{chdir}: $!");
  my ($name, @words) = @{ $commands[$rank] };
  my $path = program_path($name) // $name;
  set_variables($rank);
  exec { $path } $name, @words or print STDERR "srun: error: execve(): $name: $!\n";
  POSIX::_exit(0 + $!);
}

# Each CPU and GPU is a file that a step locks, so they come free however the step ends.
sub wait_for_room {
  for (my $pause = 0.02; ; $pause = $pause < 0.5 ? 2 * $pause : $pause) {
    open my $counter, '+>>', "$directory/steps" or fail("cannot write in $directory: $!");
    flock $counter, LOCK_EX;
    my %cpus = lock_some($step->{cpus}, map "cpu.$_", 1 .. $step->{job_cpus});
    my %gpus = lock_some($step->{gpus}, map "gpu.$_", 0 .. $#{ $step->{job_gpus} });
    if (keys %cpus == $step->{cpus} && keys %gpus == $step->{gpus}) {
      $step->{id} = -s $counter || 0;
      syswrite $counter, '.';
      $step->{devices} = [@{ $step->{job_gpus} }[sort { $a <=> $b } map /(\d+)/, keys %gpus]];
      return values %cpus, values %gpus;
    }
    fail("Unable to create step for job $ENV{SLURM_JOB_ID}: Requested nodes are busy") if exists $option{immediate};
    (%cpus, %gpus) = ();
    close $counter;
    select undef, undef, undef, $pause;
  }
}

sub lock_some {
  my ($count, @names) = @_;
  my %held;
  for my $name (@names) {
    last if keys %held >= $count;
    open my $file, '>>', "$directory/$name" or fail("cannot write in $directory: $!");
    $held{$name} = $file if exists $option{overlap} || flock $file, LOCK_EX | LOCK_NB;
  }
  return %held;
}

sub set_variables {
  my ($rank) = @_;
  my ($tasks, $nodes, @devices) = (@$step{qw(tasks nodes)}, @{ $step->{devices} });
  my $node = floor($rank * $nodes / $tasks);
  my @neighbours = grep floor($_ * $nodes / $tasks) == $node, 0 .. $tasks - 1;
  my $per_node = ceil(@devices / $nodes);
  my @on_node = grep defined, @devices[$node * $per_node .. ($node + 1) * $per_node - 1];
  my @own = $step->{gpus_per_task} ? @devices[$rank * $step->{gpus_per_task} .. ($rank + 1) * $step->{gpus_per_task} - 1]
    : $step->{tasks_per_gpu} ? $devices[$rank / $step->{tasks_per_gpu}]
    : @on_node;

  my @exported = split /,/, $option{export} // 'ALL';
  my %kept = map { /=/ ? split(/=/, $_, 2) : exists $ENV{$_} ? ($_, $ENV{$_}) : () } @exported;
  delete @ENV{ grep !/^(SLURM|SRUN_|PMI|OMPI_|TMPDIR$|CUDA_VISIBLE_DEVICES$)/, keys %ENV } unless grep /^all$/i, @exported;
  my $tasks_per_node = @neighbours . ($nodes > 1 ? "(x$nodes)" : '');
  my %own = (
    PROCID => $rank, LOCALID => $rank - $neighbours[0], NODEID => $node, GTIDS => join(',', @neighbours), TASK_PID => $$,
    NTASKS => $tasks, NPROCS => $tasks, NNODES => $nodes, TASKS_PER_NODE => $tasks_per_node, CPUS_ON_NODE => ceil($step->{cpus} / $nodes),
    STEP_ID => $step->{id}, STEPID => $step->{id}, STEP_NUM_TASKS => $tasks, STEP_NUM_NODES => $nodes,
    STEP_TASKS_PER_NODE => $tasks_per_node, STEP_NODELIST => join(',', ($ENV{SLURMD_NODENAME}) x $nodes),
    LAUNCH_NODE_IPADDR => '127.0.0.1', SRUN_COMM_HOST => '127.0.0.1', UMASK => sprintf('%04o', umask),
    map { defined $option{$_} ? (uc tr/-/_/r, $option{$_}) : () } 'cpus-per-task', 'job-name',
  );
  %ENV = (%ENV, %kept, map { ("SLURM_$_", $own{$_}) } keys %own);
  return unless @{ $step->{job_gpus} };
  $ENV{$_} = join ',', @own for qw(CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK);
  @ENV{qw(SLURM_STEP_GPUS SLURM_GPUS_ON_NODE)} = (join(',', @own), scalar @on_node);
}

sub file_name {
  my ($pattern, $rank) = @_;
  my %value = (
    '%' => '%', t => $rank, s => $step->{id}, n => floor($rank * $step->{nodes} / $step->{tasks}), N => $ENV{SLURMD_NODENAME},
    j => $ENV{SLURM_JOB_ID}, J => "$ENV{SLURM_JOB_ID}.$step->{id}", u => $ENV{SLURM_JOB_USER}, x => $ENV{SLURM_JOB_NAME},
    A => $ENV{SLURM_ARRAY_JOB_ID} // $ENV{SLURM_JOB_ID}, a => $ENV{SLURM_ARRAY_TASK_ID} // 4294967294,
  );
  return $pattern =~ s/%(\d*)([%tsnjAa])|%\d*([NJux])/defined $3 ? $value{$3} : sprintf '%0*s', $1 || 0, $value{$2}/ger;
}

# Where a stream of a task leads: to ours, to nothing, or to a file.
sub target {
  my ($stream, $rank) = @_;
  my $pattern = $option{$stream} // ($stream eq 'error' && $option{output} !~ /^(\d+|all|none)$/ ? $option{output} : undef) // 'all';
  return { input => \*STDIN, output => \*STDOUT, error => \*STDERR }->{$stream} if $pattern eq 'all' || $pattern eq $rank;
  my $path = $pattern =~ /^(\d+|none)$/ ? '/dev/null' : file_name($pattern, $rank);
  our %is_open;
  my $is_new = $stream ne 'input' && !$is_open{$path}++;
  system '/bin/mkdir', '-p', '--', $1 if $is_new && $path =~ m{^(.+)/} && !-d $1;
  truncate $path, 0 if $is_new && $option{'open-mode'} !~ /^a/i;
  open my $file, $stream eq 'input' ? '<' : '>>', $path or fail("Could not open $path: $!");
  return $file;
}

# Several tasks write through pipes, so that their lines stay whole. Each task reads a copy of our input.
sub start_task {
  my ($rank, $outputs, $inputs) = @_;
  my @files = map target($_, $rank), qw(input output error);
  for my $number (0 .. 2) {
    my $is_shared = !$launcher && ($number ? $step->{tasks} > 1 : $files[0] == \*STDIN);
    next unless $is_shared || $number > 0 && exists $option{label};
    pipe my $from, my $to or fail("cannot make a pipe: $!");
    fcntl $number ? $from : $to, F_SETFL, O_NONBLOCK;
    my $label = exists $option{label} ? sprintf '%*d: ', length($step->{tasks} - 1), $rank : '';
    if ($number) { push @$outputs, { pipe => $from, to => $files[$number], label => $label, text => '' } }
    else { push @$inputs, { pipe => $to, text => '' } }
    $files[$number] = $number ? $to : $from;
  }
  my $pid = fork // fail("cannot start a task: $!");
  return $pid if $pid;
  POSIX::dup2(fileno $files[$_], $_) for 0 .. 2;
  $SIG{$_} = 'DEFAULT' for qw(INT QUIT PIPE HUP TERM USR1 USR2 ALRM);
  $launcher ? become_mpi_launcher() : become_task($rank);
}

# Passes on a task's whole lines. Returns how much was read, which is undefined while there is nothing.
sub relay {
  my ($output, $is_last) = @_;
  my $size = sysread $output->{pipe}, $output->{text}, 65536, length $output->{text};
  my $is_over = defined $size ? $size == 0 : $is_last;
  my $is_long = length $output->{text} > 65536 && index($output->{text}, "\n") < 0;
  my $lines = substr $output->{text}, 0, $is_over || $is_long ? length $output->{text} : 1 + rindex($output->{text}, "\n"), '';
  $lines =~ s/^/$output->{label}/mg if length $lines;
  while (length $lines) { substr $lines, 0, syswrite($output->{to}, $lines) // ($!{EINTR} ? 0 : length $lines), '' }
  return $size;
}

# Reads more only once some task has taken all that it was given.
sub copy_input {
  my ($inputs, $is_readable) = @_;
  if ($is_readable) {
    my $size = sysread STDIN, my $text, 65536;
    @$_{qw(text is_last)} = ($_->{text} . $text, !$size) for @$inputs;
  }
  @$inputs = grep {
    substr $_->{text}, 0, syswrite($_->{pipe}, $_->{text}) // 0, '' if length $_->{text};
    length $_->{text} ? !$!{EPIPE} : !$_->{is_last};
  } @$inputs;
}

sub run_tasks {
  my (@outputs, @inputs, @signals, %rank_of);
  $SIG{$_} = sub { push @signals, $_[0] } for qw(USR1 USR2 ALRM);
  $SIG{PIPE} = 'IGNORE';
  $SIG{CHLD} = sub { };
  # The site ends a job by signalling all its processes, and the tasks then have their grace. A signal from within the job kills them.
  my $on_stop = sub { push @signals, 'KILL' if grep $_ == getpgrp($_[1]{pid}), getpgrp, -1 };
  sigaction($_, POSIX::SigAction->new($on_stop, POSIX::SigSet->new, SA_SIGINFO)) for SIGTERM, SIGINT, SIGHUP;
  $rank_of{ start_task($_, \@outputs, \@inputs) } = $_ for 0 .. ($launcher ? 0 : $step->{tasks} - 1);
  my $listed = "$directory/step.$step->{id}";
  if (open my $list, '>', $listed) { syswrite $list, join ' ', keys %rank_of }

  my ($worst, $stop_at, $kill_at) = (0, $step->{seconds} && time + $step->{seconds});
  while (%rank_of) {
    my ($readable, $writable) = ('', '');
    vec($readable, fileno $_->{pipe}, 1) = 1 for @outputs;
    vec(length $_->{text} ? $writable : $readable, length $_->{text} ? fileno $_->{pipe} : 0, 1) = 1 for @inputs;
    my $is_ready = 0 < select $readable, $writable, undef, 0.1;
    copy_input(\@inputs, $is_ready && vec $readable, 0, 1);
    @outputs = grep { relay($_) // 1 } @outputs;
    while ((my $pid = waitpid -1, WNOHANG) > 0) {
      my ($rank, $code) = (delete $rank_of{$pid}, $? & 127 ? 128 + ($? & 127) : $? >> 8);
      next unless $code;
      my $how = $? & 127 ? 'Ended by signal ' . ($? & 127) : "Exited with exit code $code";
      relay($_) for @outputs;
      print STDERR "srun: error: $ENV{SLURMD_NODENAME}: task $rank: $how\n";
      $worst = $code if $code > $worst;
      $stop_at = time if exists $option{'kill-on-bad-exit'} && $option{'kill-on-bad-exit'} ne '0';
    }
    if ($stop_at && time >= $stop_at && !$kill_at) { ($kill_at, @signals) = (time + 30, @signals, 'TERM') }
    push @signals, 'KILL' if $kill_at && time >= $kill_at;
    signal_with_descendants(shift @signals, keys %rank_of) while @signals;
  }
  unlink $listed;
  for my $output (@outputs) { 1 while relay($output, 1) }
  return $worst;
}
