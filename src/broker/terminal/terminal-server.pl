# The command of a shell's job. It waits for the client that has the key, and runs the user's command for it as a
# child, on a pseudo-terminal or on pipes. src/cli/shell/link.ts is the other end, and lists the messages.
use strict;
use Digest::SHA 'sha256_hex';
use Fcntl;
use POSIX qw(WNOHANG setsid);
use Socket;

my ($directory, $digest, @command) = @ARGV;
my $ATTACH_SECONDS = 180;
my $SILENCE_SECONDS = 300;
my $LEAVE_SECONDS = 2;
my $CHUNK = 32768;
# More than a pipe or a terminal can hold.
my $MOST_LEFT_OVER = 64 * $CHUNK;

# The numbers of the ioctl requests are in no core module.
my $is_linux = $^O eq 'linux';
my $has_bsd_numbers = !$is_linux || (POSIX::uname())[4] =~ /^(ppc|powerpc|sparc|mips)/;
my $SET_SIZE = $has_bsd_numbers ? 0x80087467 : 0x5414;

my ($client, $received, $to_send, $heard_at) = (undef, '', '', 0);
my ($child, $status, $terminal, $slave, $input, %outputs);
my ($to_write, $input_ended, $stopped) = ('', 0, 0);

sub fail { print STDERR "gridlark: $_[0]\n"; exit 1 }
sub never_block { fcntl $_, F_SETFL, O_NONBLOCK | fcntl($_, F_GETFL, 0) for @_ }
sub must_wait { $!{EAGAIN} || $!{EINTR} }
sub post { $to_send .= "$_[0] " . unpack('H*', $_[1]) . "\n" if $client }

# A signal may come just before select, so this never waits for long.
sub wait_for {
  my ($readers, $writers) = map { my $bits = ''; vec($bits, fileno $_, 1) = 1 for grep $_, @$_; $bits } @_;
  select $readers, $writers, undef, 0.2;
}

# Only this account can enter the directory. Members' jobs run as this account too, so a client must also have the key.
sub accept_client {
  mkdir $directory, 0700 or fail "cannot make $directory: $!";
  my ($listener, @callers);
  my $listens = socket($listener, PF_UNIX, SOCK_STREAM, 0)
    && bind($listener, pack_sockaddr_un "$directory/socket") && listen($listener, 16);
  my $problem = $listens ? "nobody attached to the shell within $ATTACH_SECONDS seconds" : "cannot listen in $directory: $!";
  never_block $listener if $listens;
  my $until = time + $ATTACH_SECONDS;
  while ($listens && !$client && !$stopped && time < $until) {
    wait_for [$listener, map $_->{socket}, @callers], [];
    if (accept my $socket, $listener) { never_block $socket; push @callers, { socket => $socket, text => '' } }
    @callers = grep {
      my $count = sysread $_->{socket}, $_->{text}, $CHUNK, length $_->{text};
      my $is_open = defined $count ? $count : must_wait;
      my ($key, $rest) = $_->{text} =~ /\Ak ([0-9a-f]*)\n(.*)/s;
      ($client, $received) = ($_->{socket}, $rest) if defined $key && sha256_hex(pack 'H*', $key) eq $digest;
      $is_open && $_->{text} !~ /\n/ && length $_->{text} < $CHUNK;
    } @callers;
  }
  unlink "$directory/socket";
  rmdir $directory;
  exit 143 if $stopped;
  fail $problem unless $client;
  $heard_at = time;
}

sub open_terminal {
  sysopen $terminal, '/dev/ptmx', O_RDWR | O_NOCTTY or return;
  my $name;
  if ($is_linux) {
    my ($unlock, $get_number) = $has_bsd_numbers ? (0x80045431, 0x40045430) : (0x40045431, 0x80045430);
    my $number = pack 'i', 0;
    ioctl $terminal, $unlock, $number and ioctl $terminal, $get_number, $number or return;
    $name = '/dev/pts/' . unpack 'i', $number;
  } else {
    my ($grant, $unlock, $get_name) = (0x20007454, 0x20007452, 0x40807453);
    $name = "\0" x 128;
    ioctl $terminal, $grant, 0 and ioctl $terminal, $unlock, 0 and ioctl $terminal, $get_name, $name or return;
    $name = unpack 'Z*', $name;
  }
  # While this stays open, the terminal outlasts a command that closes it.
  sysopen $slave, $name, O_RDWR | O_NOCTTY or return;
  my ($modes, $IUTF8) = (POSIX::Termios->new, 0x4000);
  $modes->getattr(fileno $slave);
  $modes->setiflag($modes->getiflag | $IUTF8);
  $modes->setattr(fileno $slave, POSIX::TCSANOW());
  $name;
}

sub resize { my $size = pack 'S4', @_[0, 1], 0, 0; ioctl $terminal, $SET_SIZE, $size }

sub start {
  my ($rows, $columns, $type) = @_;
  my ($name, @streams);
  if (defined $rows) {
    $name = open_terminal or fail "cannot open a pseudo-terminal: $!";
    resize $rows, $columns;
    delete @ENV{qw(LINES COLUMNS)};
    $ENV{TERM} = $type if length $type;
    ($input, $outputs{o}, @streams) = ($terminal, $terminal, ($slave) x 3);
  } else {
    pipe $streams[0], $input and pipe $outputs{o}, $streams[1] and pipe $outputs{e}, $streams[2]
      or fail "cannot make a pipe: $!";
  }
  @command = (grep { length && -f && -x _ } $ENV{SHELL}, (getpwuid $<)[8], '/bin/sh')[0] if "@command" eq '$SHELL';
  defined($child = fork) or fail "cannot start a process: $!";
  become_command($name, @streams) if $child == 0;
  never_block $input, values %outputs;
  post 'r', '';
}

sub become_command {
  my ($terminal_name, @streams) = @_;
  $SIG{$_} = 'DEFAULT' for qw(HUP INT QUIT TERM PIPE TSTP TTIN TTOU);
  if ($terminal_name) {
    # On Linux, the first terminal that a session's leader opens becomes its controlling one.
    setsid;
    sysopen my $controlling, $terminal_name, O_RDWR;
    my $SET_CONTROLLING = 0x20007461;
    ioctl $controlling, $SET_CONTROLLING, 0 unless $is_linux;
  }
  POSIX::dup2(fileno $streams[$_], $_) for 0 .. 2;
  exec { $command[0] } @command;
  my $is_missing = $!{ENOENT};
  print STDERR $is_missing ? "gridlark: command not found: $command[0]\n" : "gridlark: cannot run $command[0]: $!\n";
  POSIX::_exit($is_missing ? 127 : 126);
}

sub receive {
  my $count = sysread $client, $received, 4 * $CHUNK, length $received;
  $heard_at = time if $count;
  my $has_gone = defined $count ? !$count : !must_wait;
  return undef $client if $has_gone || time - $heard_at > $SILENCE_SECONDS;
  while ($received =~ s/\A(.) (.*)\n//) {
    my ($kind, $data) = ($1, pack 'H*', $2);
    if ($kind eq 's') { start(split ' ', $data, 3) unless $child }
    elsif ($kind eq 'i') { $to_write .= $data }
    elsif ($kind eq 'z') { $input_ended = 1 }
    elsif ($kind eq 'w') { resize split ' ', $data if $terminal }
  }
}

sub send_some {
  return unless $client && length $to_send;
  my $count = syswrite $client, $to_send;
  if (defined $count) { substr $to_send, 0, $count, '' } elsif (!must_wait) { undef $client }
}

sub write_input {
  if ($input && length $to_write) {
    my $count = syswrite $input, $to_write;
    if ($count) { substr $to_write, 0, $count, ''; post 'a', $count } elsif (!must_wait) { undef $input }
  }
  undef $input if $input_ended && !length $to_write;
}

# Returns how many bytes it read.
sub read_output {
  my $total = 0;
  for my $kind (sort keys %outputs) {
    my $count = sysread $outputs{$kind}, my $data, $CHUNK;
    if ($count) { post $kind, $data; $total += $count } elsif (defined $count || !must_wait) { delete $outputs{$kind} }
  }
  $total;
}

# Waits for anything to happen, and passes on what it can. Output is left unread while the client is behind.
sub exchange {
  my $has_room = !$client || length $to_send < 4 * $CHUNK;
  wait_for [$client, $has_room ? values %outputs : ()], [length $to_send && $client, length $to_write && $input];
  receive if $client;
  write_input;
  read_output if $has_room;
  send_some;
  $status = $? if $child && !defined $status && waitpid($child, WNOHANG) == $child;
}

# With a terminal the command leads a session, and a shell gives each of its jobs a process group in that.
sub session {
  return defined $status ? () : $child unless $terminal;
  return kill(0, -$child) ? -$child : () unless $is_linux;
  grep {
    my $stat;
    open($stat, '<', "/proc/$_/stat") && do { local $/; <$stat> } =~ /.*\) [^Z] \d+ \d+ (\d+) /s && $1 == $child;
  } map m{(\d+)}, glob '/proc/[0-9]*';
}

sub signal_session { my @processes = session; kill $_, @processes for @_ }

sub exchange_briefly_while {
  my ($goes_on) = @_;
  my $until = time + $LEAVE_SECONDS;
  exchange while $goes_on->() && time <= $until;
}

$SIG{$_} = sub { $stopped = 1 } for qw(TERM HUP INT);
$SIG{CHLD} = sub { };
$SIG{PIPE} = 'IGNORE';
accept_client;
never_block $client;
exchange while $client && !$stopped && !defined $status;
exit 129 unless $child;

if ($stopped) {
  # The site has signalled the job's process group, which a terminal's session is not in. An interactive shell
  # ignores TERM. Any other command has until the site's KILL to end.
  signal_session 'TERM', 'CONT' if $terminal;
  kill 'HUP', $child if $terminal && !defined $status && "@command" =~ /\A\S*sh( -\S+)*\z/;
  exchange while $client && !defined $status;
}
unless (defined $status) {
  signal_session 'HUP', 'CONT';
  exchange_briefly_while sub { !defined $status };
}
signal_session 'HUP', 'TERM', 'CONT';
exchange_briefly_while sub { my @left = session };
signal_session 'KILL';
for (my $total = 0; $total < $MOST_LEFT_OVER;) { $total += read_output || last }
%outputs = ();

my $code = !defined $status ? 137 : $status & 127 ? 128 + ($status & 127) : $status >> 8;
exit($code || 129) unless $client || defined $status && $stopped;
post $stopped ? 't' : 'x', $code;
# The end of the job ends the relay too, so the client must have read everything first.
exchange while $client && !$stopped;
exchange_briefly_while sub { $client };
exit $code;
