#!/usr/bin/perl
# Slurm's commands other than `srun`, for a script at a site that is not Slurm. The job's id means nothing to
# a real Slurm, or means another job, so what concerns this job is done here or refused. The rest is passed on.
use strict;
BEGIN { require($0 =~ s{[^/]*$}{job.pl}r) }
our ($directory, $program);

my $own_ids = join '|', grep defined, @ENV{qw(SLURM_JOB_ID SLURM_ARRAY_JOB_ID)};
my $submits = $program =~ /^s(batch|alloc)$/;
my $before_id = $submits ? qr/(?:after\w*|\d):|^-d|^--dep\w*=/ : qr/^|^-j|job\w*=|,/i;
my $names_this_job = grep /(?:$before_id)(?:$own_ids)(?:$|[,._:?+])/, @ARGV;

if ($program eq 'scontrol' && "@ARGV" =~ /^show hostnames?(?: ([^\[ ]+))?$/) {
  print "$_\n" for split /,/, $1 // $ENV{SLURM_JOB_NODELIST};
} elsif ($program eq 'sbcast') {
  exec 'cp', '-p', '--', @ARGV[-2, -1];
} elsif ($program eq 'scancel' && grep $_ eq $ENV{SLURM_JOB_ID}, @ARGV) {
  signal_this_job();
} elsif ($names_this_job && $program !~ /^s(acctmgr|info|share)$/) {
  fail("job $ENV{SLURM_JOB_ID} is Gridlark's and is not at a Slurm site; use the gridlark command for it");
} else {
  $ENV{PATH} = join ':', grep $_ ne $directory, split /:/, $ENV{PATH};
  $ENV{SLURM_CONF} = delete $ENV{GRIDLARK_SLURM_CONF};
  delete @ENV{ grep /^SLURM/ && ($_ ne 'SLURM_CONF' || $ENV{$_} eq ''), keys %ENV };
  exec { $program } $program, @ARGV or fail('this job is not at a Slurm site, and this machine has no Slurm', 127);
}

sub signal_this_job {
  my $words = " @ARGV ";
  my ($signal) = $words =~ / (?:-s ?|--signal[= ])(?:SIG)?(\w+)/i;
  my $script = 0 + read_file("$directory/pid");
  return kill 'TERM', -getpgrp $script unless defined $signal;
  $signal = uc $signal;
  my ($batch, $full) = (scalar $words =~ / (-b|--batch) /, scalar $words =~ / (-f|--full) /);
  return signal_with_descendants($signal, $script) if $full;
  return kill $signal, $script if $batch;
  opendir my $files, $directory or return;
  signal_with_descendants($signal, map { split ' ', read_file("$directory/$_") } grep /^step\./, readdir $files);
}
