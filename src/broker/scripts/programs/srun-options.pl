# Reads the arguments of `srun`, and works out what the step takes of the job's allocation.
use strict;
use POSIX qw(ceil floor);

# After a name, `=` means that it takes a value, `?` that it may, and `/` that it does not. Then comes its letter.
# Those in the second list tune what only a cluster has, and change nothing here.
my @OPTIONS = map [/^([\w-]+)([=?\/])(.?)$/], qw(
  chdir=D cpus-per-gpu= cpus-per-task=c error=e exact/ exclusive? export= gpus=G gpus-per-node= gpus-per-task= gres= immediate?I
  input=i job-name=J jobid= kill-on-bad-exit?K label/l mpi= multi-prog/ nodes=N ntasks=n ntasks-per-gpu= ntasks-per-node=
  open-mode= output=o overcommit/O overlap? tasks-per-node= time=t whole/
), qw(
  accel-bind= account=A acctg-freq= bcast? comment= compress? constraint=C cores-per-socket= cpu-bind= cpu-freq= cpu_bind=
  disable-status/X distribution=m exclude=x external-launcher? extra-node-info=B gpu-bind= gpu-freq= gres-flags= hint=
  mail-type= mail-user= mem= mem-bind= mem-per-cpu= mem-per-gpu= mincpus= network= nice? no-kill?k nodelist=w ntasks-per-core=
  ntasks-per-socket= oom-kill-step? oversubscribe/s partition=p preserve-env/E profile= propagate? pty? qos=q quiet/Q
  quit-on-interrupt/ relative=r reservation= resv-ports? sockets-per-node= threads-per-core= tres-bind= unbuffered/u verbose/v wait=W
);

my %VARIABLES = (
  SLURM_EXACT => 'exact', SLURM_EXPORT_ENV => 'export', SLURM_KILL_BAD_EXIT => 'kill-on-bad-exit', SLURM_LABELIO => 'label',
  SLURM_OPEN_MODE => 'open-mode', SLURM_OVERCOMMIT => 'overcommit', SLURM_OVERLAP => 'overlap',
  SRUN_CPUS_PER_TASK => 'cpus-per-task', SRUN_EXPORT_ENV => 'export',
);

# Leaves the command in @ARGV.
sub read_options {
  my %option = map { defined $ENV{$_} ? ($VARIABLES{$_}, $ENV{$_}) : () } sort keys %VARIABLES;
  while (@ARGV && $ARGV[0] =~ /^-./ && (my $word = shift @ARGV) ne '--') {
    my ($long, $letter, $value) = $word =~ /^-(?:-([^=]+)=?|(.))(.+)?$/s;
    my @found = grep { defined $long ? $_->[0] eq $long : $_->[2] eq $letter } @OPTIONS;
    @found = grep index($_->[0], $long) == 0, @OPTIONS if !@found && defined $long;
    @found == 1 or fail("$word is not an option of Gridlark's srun; this job is not at a Slurm site", 255);
    my ($name, $takes) = @{ $found[0] };
    if ($takes eq '/' && defined $letter && defined $value) { unshift @ARGV, "-$value" }
    $option{$name} = $value // ($takes eq '=' && $word !~ /=$/ ? shift @ARGV : '');
  }
  @ARGV or fail('No command given to execute.');
  $option{'ntasks-per-node'} //= $option{'tasks-per-node'};
  defined $option{$_} && $option{$_} !~ /^[1-9]\d*$/ and fail("Invalid numeric value \"$option{$_}\" for --$_.", 255)
    for qw(ntasks ntasks-per-node ntasks-per-gpu cpus-per-task cpus-per-gpu);
  ($option{jobid} // $ENV{SLURM_JOB_ID}) eq $ENV{SLURM_JOB_ID} or fail('a step can run only in this job');
  # They would start the step as a task of its own, inside the launcher's.
  $option{overlap} = '' if exists $option{'external-launcher'};
  return %option;
}

sub plan_step {
  my %option = @_;
  my $cannot = "Unable to create step for job $ENV{SLURM_JOB_ID}";
  my ($job_cpus, $job_nodes, @job_gpus) = (job_cpus(), $ENV{SLURM_JOB_NUM_NODES} || 1, split /,/, $ENV{SLURM_JOB_GPUS});
  my $nodes = 0 + $option{nodes} || $job_nodes;
  $nodes <= $job_nodes or fail("Only allocated $job_nodes nodes asked for $nodes");
  my $cpus_here = floor($job_cpus * $nodes / $job_nodes);
  my $cpus_per_task = $option{'cpus-per-task'} // $ENV{SLURM_CPUS_PER_TASK};
  my $on_each_node = $option{'ntasks-per-node'} * $nodes;
  my $tasks = $option{ntasks} || $option{nodes} && $on_each_node || $ENV{SLURM_NTASKS} || $on_each_node
    || $option{'cpus-per-task'} && floor($cpus_here / $cpus_per_task) || $nodes;
  $nodes = $tasks if $tasks < $nodes;

  my $count = sub { !defined $_[0] ? undef : $_[0] =~ /(?:^|:)(\d+)$/ ? $1 : 1 };
  my $in_gres = defined $option{gres} ? $option{gres} =~ /\b(gpu[^,]*)/ ? $count->($1) : 0 : undef;
  my $per_node = $in_gres // $count->($option{'gpus-per-node'});
  my $stated = $count->($option{gpus}) // (defined $per_node ? $per_node * $nodes : undef);
  my $gpus_per_task = $count->($option{'gpus-per-task'} // (defined $stated ? undef : ($ENV{SLURM_TRES_BIND} =~ /per_task:(\d+)/)[0]));
  my $tasks_per_gpu = $option{'ntasks-per-gpu'} // $ENV{SLURM_NTASKS_PER_GPU};
  my $gpus = $stated // ($gpus_per_task ? $gpus_per_task * $tasks : ceil(@job_gpus * $nodes / $job_nodes));
  $gpus <= @job_gpus or fail("$cannot: Invalid generic resource (gres) specification");

  my $cpus_per_gpu = $cpus_per_task ? 0 : $option{'cpus-per-gpu'} // $ENV{SLURM_CPUS_PER_GPU};
  my $needed = $cpus_per_gpu * $gpus || $tasks * ($cpus_per_task || 1);
  $needed <= $job_cpus || exists $option{overcommit} or fail("$cannot: More processors requested than permitted");
  # As in Slurm, a step takes all the CPUs of its nodes unless it says how many it needs.
  my $is_exact = !exists $option{whole} && ($cpus_per_task || $cpus_per_gpu || exists $option{exact} || exists $option{exclusive});
  my $cpus = $needed > $job_cpus ? $job_cpus : $is_exact ? $needed : floor($job_cpus * $nodes / $job_nodes);
  return {
    tasks => $tasks, nodes => $nodes, cpus => $cpus, gpus => $gpus, job_cpus => $job_cpus, job_gpus => \@job_gpus,
    gpus_per_task => $gpus_per_task, tasks_per_gpu => $gpus && $tasks_per_gpu, seconds => limit_seconds($option{time}),
  };
}

sub limit_seconds {
  my ($days, $clock) = ($_[0] // '') =~ /^(?:(\d+)-)?([\d:]+)$/ or return 0;
  my @parts = split /:/, $clock;
  unshift @parts, 0 if !defined $days && @parts < 3;
  return 60 * ceil(1440 * $days + 60 * $parts[0] + $parts[1] + $parts[2] / 60);
}

# Each task's command. With --multi-prog the first word is a file, whose lines give ranks and their commands.
sub task_commands {
  my ($step, %option) = @_;
  return map [@ARGV], 1 .. $step->{tasks} unless exists $option{'multi-prog'};
  my ($path, @more) = @ARGV;
  my @commands;
  for (split /\n/, (read_file($path) // fail("Unable to open configuration file $path")) =~ s/\\\n//gr) {
    my ($ranks, @words) = map s/'([^']*)'|\\(.)/$+/gr, /((?:'[^']*'|\\.|\S)+)/g or next;
    next if $ranks =~ /^#/;
    my @ranks = $ranks eq '*' ? 0 .. $step->{tasks} - 1 : map { /(\d+)-(\d+)/ ? $1 .. $2 : $_ } split /,/, $ranks;
    for my $offset (0 .. $#ranks) {
      $commands[$ranks[$offset]] //= [map(s/%t/$ranks[$offset]/gr =~ s/%o/$offset/gr, @words), @more];
    }
  }
  $commands[$_] or fail("Configuration file $path has no program for task $_") for 0 .. $step->{tasks} - 1;
  return @commands;
}
