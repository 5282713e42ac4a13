# What `srun` and the other commands share. They stand in the job's own directory, beside its script.
use strict;

our ($directory, $program) = $0 =~ m{^(.*)/([^/]*)$};

sub fail {
  print STDERR "$program: error: $_[0]\n";
  exit($_[1] // 1);
}

sub read_file {
  open my $file, '<', $_[0] or return;
  local $/;
  return scalar <$file>;
}

sub job_cpus {
  my $cpus = 0;
  /(\d+)(?:\(x(\d+))?/ and $cpus += $1 * ($2 || 1) for split /,/, $ENV{SLURM_JOB_CPUS_PER_NODE};
  return $cpus;
}

# Slurm signals every process of a step, and not only its tasks.
sub signal_with_descendants {
  my ($signal, @pids) = @_;
  local $ENV{PATH} = '/usr/bin:/bin';
  my %children;
  /(\d+)\s+(\d+)/ and push @{ $children{$2} }, $1 for `ps -A -o pid= -o ppid=`;
  for (my $next = 0; $next < @pids; $next++) { push @pids, @{ $children{ $pids[$next] } // [] } }
  kill $signal, @pids;
}

1;
