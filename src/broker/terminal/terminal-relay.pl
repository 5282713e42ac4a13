# Runs on the machine of a shell's job, and joins its own standard input and output to the socket of terminal-server.pl.
use strict;
use Socket;

my ($directory) = @ARGV;
my ($server, $early) = (undef, '');

sub write_all {
  my ($to, $data) = @_;
  substr $data, 0, syswrite($to, $data) || return, '' while length $data;
  1;
}

sub copy {
  my ($from, $to) = @_;
  while (sysread $from, my $data, 65536) { write_all $to, $data or return }
}

# The key must not go to a socket that another account has put there.
sub is_private { my @stat = lstat $directory; @stat && -d _ && $stat[4] == $> && !($stat[2] & 077) }

# The job may still be in its setup. The client closes the input if the job ends there.
until (is_private && socket($server, PF_UNIX, SOCK_STREAM, 0) && connect $server, pack_sockaddr_un "$directory/socket") {
  vec(my $readable = '', fileno STDIN, 1) = 1;
  next unless select($readable, undef, undef, 0.05) > 0;
  sysread STDIN, $early, 65536, length $early or exit;
}

$SIG{PIPE} = 'IGNORE';
defined(my $sender = fork) or die "cannot start a process: $!\n";
if ($sender == 0) {
  write_all $server, $early and copy \*STDIN, $server;
  shutdown $server, SHUT_RDWR;
  exit;
}
# A login may have printed a part of a line.
write_all \*STDOUT, "\n" and copy $server, \*STDOUT;
kill 'KILL', $sender;
waitpid $sender, 0;
