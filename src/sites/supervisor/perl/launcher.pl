# Runs a keeper's commands one after another. local/launcher.ts is the other end of descriptor 3, and sends:
#   run SIZE   and then a series of commands, each as words that end in NUL. No shell reads them.
#   stop N     stops the Nth command of that series, from 0, if it is running.
#   halt       drops the commands that have not begun. So does one that is killed, leaves processes or fails in setup.
# The child writes "started" before exec, so if the connection closes without that, nothing has run, and a
# child whose keeper is dead runs nothing. All else is done before the fork, where it costs least.
use strict;

my $EINTR = 4;
%ENV = ();
$0 = 'gridlark-launcher';
open my $keeper, '+<&=', 3 or exit;
my ($received, $own_umask, $is_ending, $place, $running, @waiting) = ('', umask);
my $guard = fork_guarded(TERM => 'TERM');
# A handler, unlike IGNORE, is not passed on to a job.
$SIG{PIPE} = sub { };

sub reply {
  my $size;
  1 until ($size = syswrite $keeper, "@_\n") || $! != $EINTR;
  return $size;
}

sub drop_waiting {
  my $count = () = splice @waiting;
  reply('dropped', $count) if $count;
}

# Waits for the keeper, and acts on its whole messages. Returns false if it has gone.
sub receive {
  my $size = sysread $keeper, $received, 65536, length $received;
  while (my ($line, $verb, $number) = $received =~ /\A((\w+) ?(\d*)\n)/) {
    my $body_size = $verb eq 'run' ? $number : 0;
    last if length $received < length($line) + $body_size;
    my $message = substr $received, 0, length($line) + $body_size, '';
    if ($verb eq 'run') {
      my @words = substr($message, length $line) =~ /([^\0]*)\0/g;
      ($place, @waiting) = (-1, map [splice @words, 0, shift @words], 1 .. shift @words);
    } elsif ($verb eq 'halt') { drop_waiting() }
    elsif ($running && $number == $place) { stop_job($running, 'stopped') }
  }
  return $size // $! == $EINTR;
}

sub on_wake {
  # At a shutdown a job has its grace. There is no handler at the fork, since the child would have to undo it.
  on_signal(TERM => sub { $is_ending = 1 }) unless $running->{catches_term}++;
  stop_job($running, 'signal') if $is_ending;
  return if !$running->{input} || !is_readable($keeper) || receive();
  # Nobody is left to record the job's result, and a broker may run it again at once.
  @$running{qw(input kill_at)} = (undef, 0);
  $is_ending = 1;
}

sub run_command {
  my ($directory, $out, $err, $umask, $has_setup, $setting_count, @command) = @_;
  my %job = splice @command, 0, $setting_count;
  for (splice @command, 0, shift @command) {
    my ($name, $value) = split /=/, $_, 2;
    if (defined $value) { $ENV{$name} = $value } else { delete $ENV{$name} }
  }
  umask 077;
  open STDOUT, '>', $out and open STDERR, '>', $err and chdir $directory or exit;
  umask(length $umask ? $umask + 0 : $own_umask);
  my ($from_setup, $to_launcher);
  if ($has_setup) {
    local $^F = 1000;
    pipe $from_setup, $to_launcher or exit;
    push @command, fileno $to_launcher;
    $job{has_begun} = sub { is_readable($from_setup) };
  }
  @job{qw(logs input on_wake)} = ([\*STDOUT, \*STDERR], $keeper, \&on_wake);
  $job{exec} = sub {
    close $from_setup if $has_setup;
    syswrite $keeper, "started $$\n" and exec { $command[0] } @command;
    reply('failed', $! + 0);
  };
  supervise($running = \%job) or exit;
  undef $running;
  $SIG{TERM} = 'DEFAULT' if $job{catches_term};
  my $in_setup = $has_setup && !is_readable($from_setup) ? 1 : 0;
  $is_ending ||= $job{has_survivors} || $job{cause} eq 'signal';
  drop_waiting() if $is_ending || $job{left_processes} || $job{cause} || $in_setup || $job{status} & 127;
  reply('leaving') if $is_ending;
  reply('ended', $job{status}, $job{cause} // '-', $in_setup, usage_of(\%job));
}

until ($is_ending || getppid != $guard) {
  if (!@waiting || is_readable($keeper)) { receive() or exit }
  else { $place++; run_command(@{ shift @waiting }) }
}
