# Caps a job's logs. The job writes to pipes, which are read to the end, so it neither blocks nor sees an error.
use strict;

# A pipe holds no more than this, unless the job has enlarged it.
my $CHUNK_BYTES = 65536;
my $MOST_CHUNKS_LEFT = 256;

sub open_relays {
  my ($job) = @_;
  for my $file (@{ $job->{logs} }) {
    pipe my $from, my $to or return 0;
    push @{ $job->{relays} }, { from => $from, to => $to, file => $file, room => $job->{max_log} };
  }
  return 1;
}

sub write_to_relays {
  my ($out, $err) = @{ $_[0]{relays} };
  open STDOUT, '>&', $out->{to};
  open STDERR, '>&', $err->{to};
}

sub is_readable {
  vec(my $bits = '', fileno $_[0], 1) = 1;
  my $count;
  1 while ($count = select my $ready = $bits, undef, undef, 0) < 0;
  return $count;
}

# Returns false once the pipe is closed.
sub relay {
  my ($job, $relay) = @_;
  my $size = sysread $relay->{from}, my ($text), $CHUNK_BYTES;
  return !defined $size if !$size;
  return 1 if $relay->{room} < 0;
  $text = substr($text, 0, $relay->{room}) . $job->{cut_notice} if $size > $relay->{room};
  $relay->{room} -= $size;
  # What a full disk does not take is dropped.
  while (length $text) { substr $text, 0, syswrite($relay->{file}, $text) || length $text, '' }
  return 1;
}

sub relay_waiting {
  my ($job) = @_;
  my $relayed = 0;
  @{ $job->{relays} } = grep !is_readable($_->{from}) || ++$relayed && relay($job, $_), @{ $job->{relays} };
  return $relayed;
}

# A process that could not be killed may write for ever.
sub close_relays {
  my ($job) = @_;
  for (1 .. $MOST_CHUNKS_LEFT) { relay_waiting($job) or last }
  $job->{relays} = [];
}
