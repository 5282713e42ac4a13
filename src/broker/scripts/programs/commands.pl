#!/usr/bin/perl
# Stands in for Slurm's commands other than `srun`. Gridlark's ids mean nothing to a real Slurm, or mean other jobs,
# so what concerns this job is done here or refused. The rest is passed on.
use strict;
BEGIN { require($0 =~ s{[^/]*$}{$_}r) for 'job.pl', 'this-job.pl' }
our ($directory, $program);

my $at_slurm = !-e "$directory/srun";
my ($id, $array, $task) = @ENV{qw(SLURM_JOB_ID SLURM_ARRAY_JOB_ID SLURM_ARRAY_TASK_ID)};
my $before_id = $program =~ /^s(batch|alloc)$/ ? qr/(?:after\w*|\d):|^-d|^--dep\w*=/ : qr/^|^-j|job\w*=|,/i;
my $after_id = qr/(?=$|[,._:?+])/;
# At a Slurm site, the array's id is the only one that is Gridlark's.
my $own_ids = join '|', grep defined, $at_slurm ? () : $id, $at_slurm && $array eq $id ? () : $array;
if (defined $array) { s/($before_id)${array}_$task$after_id/$1$id/g for @ARGV }
my $words = " @ARGV ";

if ($program eq 'scancel' && $words =~ / $id / && !($at_slurm && $words =~ / (-s|--signal)/)) {
  signal_this_job($words);
} elsif ($program eq 'scontrol' && $words =~ / show +job(?:id)?[ =]$id /i) {
  my $text = $at_slurm ? with_true_fields(real_output()) : job_description();
  print $words =~ / (-o|--oneliner) / ? $text =~ s/\n +/ /gr : $text;
} elsif (!$at_slurm && $program eq 'squeue' && $words =~ /(?: |-j|=)$id / && defined(my $listing = job_listing(@ARGV))) {
  print $listing;
} elsif (!$at_slurm && $program eq 'scontrol' && $words =~ /^ show hostnames?(?: ([^\[ ]+))? $/) {
  print "$_\n" for split /,/, $1 // $ENV{SLURM_JOB_NODELIST};
} elsif (!$at_slurm && $program eq 'sbcast') {
  exec 'cp', '-p', '--', @ARGV[-2, -1];
} elsif (my ($named) = map length $own_ids ? /(?:$before_id)($own_ids)$after_id/ : (), @ARGV) {
  fail("$named is Gridlark's id, which Slurm would take for another job's; use the gridlark command for it");
} else {
  use_real_commands();
  exec { $program } $program, @ARGV or fail('this job is not at a Slurm site, and this machine has no Slurm', 127);
}

sub use_real_commands {
  $ENV{PATH} = join ':', grep $_ ne $directory, split /:/, $ENV{PATH};
  $ENV{BASH_ENV} = $ENV{GRIDLARK_BASH_ENV} if $ENV{BASH_ENV} eq "$directory/bash-env";
  $ENV{SLURM_CONF} = $ENV{GRIDLARK_SLURM_CONF} unless $at_slurm;
  delete @ENV{ grep /^SLURM/ && $_ ne 'SLURM_CONF', keys %ENV } unless $at_slurm;
  delete @ENV{ qw(GRIDLARK_BASH_ENV GRIDLARK_SLURM_CONF), grep $ENV{$_} eq '', qw(BASH_ENV SLURM_CONF) };
}

# What Slurm says of this job alone. Its number may also be that of the driver's whole array.
sub real_output {
  use_real_commands();
  my $own = job_fact('slurm-id');
  open my $real, '-|', $program, map s/\b$id$/$own/r, @ARGV or fail($!, 127);
  my $text = do { local $/; <$real> };
  close $real or exit($? >> 8 || 1);
  return $text;
}
