# Measures a job: CPU time from the kernel's count for each process that ends, and memory from samples of them all.
use strict;
our $is_subreaper;

our $TICKS_PER_SECOND;
my $STEADY_SHARE = 0.95;

sub count_ended {
  my ($job, $cpu_seconds, $peak_bytes) = @_;
  $job->{cpu_seconds} += $cpu_seconds;
  $job->{peak_bytes} = $peak_bytes if $peak_bytes > $job->{peak_bytes};
}

sub bytes_in { read_start("/proc/$_[0]{pid}/$_[1]") =~ /^$_[2]:\s*(\d+)/m ? 1024 * $1 : undef }

sub sample_usage {
  my ($job, @processes) = @_;
  return unless $is_subreaper;
  $job->{has_steps} ||= grep is_srun($_), @processes;

  # The kernel drops the count of a process whose parent ignores CHLD, so what was seen of each is kept too.
  my %ticks = map { (identity($_) => $_->{ticks}) } @processes;
  $job->{seen_ticks} += $ticks{$_} - ($job->{ticks}{$_} // 0) for keys %ticks;
  $job->{ticks} = \%ticks;

  # After vfork, a child has its parent's memory until exec, and the parent waits.
  my %waiting_size = map { ($_->{pid} => $_->{size}) } grep $_->{state} eq 'D', @processes;
  my @holders = grep !($_->{is_copy} && $_->{size} == ($waiting_size{ $_->{parent} } // -1)), @processes;
  return if @holders < 2;
  my ($resident, $proportional) = (resident_bytes(@holders), 0);
  return if $resident <= $job->{peak_bytes};
  # This counts a shared page once, and costs more to read.
  $proportional += bytes_in($_, 'smaps_rollup', 'Pss') // summed_shares($_) // bytes_in($_, 'status', 'VmRSS') // 0 for @holders;
  # If a large process has ended meanwhile, the pages that it shared were counted again for the others.
  return if $proportional <= $job->{peak_bytes} || resident_bytes(@holders) < $STEADY_SHARE * $resident;
  $job->{peak_bytes} = $proportional;
}

sub resident_bytes {
  my $bytes = 0;
  $bytes += bytes_in($_, 'status', 'VmRSS') // 0 for @_;
  return $bytes;
}

# Before Linux 4.14 there is no total.
sub summed_shares {
  open my $maps, '<', "/proc/$_[0]{pid}/smaps" or return undef;
  my $bytes = 0;
  while (my $line = <$maps>) { $bytes += 1024 * $1 if $line =~ /^Pss:\s*(\d+)/ }
  return $bytes;
}

# CPU milliseconds and peak bytes. Nothing, if some of the job's processes could not be counted.
sub usage_of {
  my ($job) = @_;
  return if !$is_subreaper || $job->{has_steps} || $job->{has_survivors};
  my $seconds = most($job->{cpu_seconds}, ($job->{seen_ticks} // 0) / $TICKS_PER_SECOND);
  return (int(1000 * $seconds + 0.5), $job->{peak_bytes});
}
