# Supervises the job of an attempt's directory at a remote site. The `run` script has claimed the attempt and become
# this program. It is called again to write the records: see shell/wrapper.ts.
# The arguments are that script, and then pairs of names and values: those of a job in supervise.pl, and a few more.
use strict;

my ($run, %job) = @ARGV;
my ($directory) = $run =~ m{(.*)/}s;
my %got;
my @signals = (qw(HUP WINCH USR1 USR2), $job{in_batch} ? qw(TSTP CONT) : ());
on_signal($_, sub { $got{ $_[0] } = 1 }) for 'TERM', @signals;
# The guard is the process that others know of. Its TERM comes as HUP, so that it can be told from our own.
my $guard = fork_guarded(TERM => 'HUP', map { ($_ => $_) } @signals);
my ($suspended, $since, $was_continued) = (0);

sub note_suspension {
  open my $record, '+<', "$directory/suspended" or return;
  syswrite $record, join(' ', sprintf('%.3f', $suspended), $since // ()) . "\n";
}

sub nap_until {
  my ($seconds, $is_over) = @_;
  my $until = now() + $seconds;
  nap(0.02) until $is_over->() || now() >= $until;
}

sub is_signalled { $got{TERM} || $got{HUP} }

$job{on_wake} = sub {
  kill $_, $job{pid} for grep delete $got{$_} && !defined $job{status}, qw(USR1 USR2);
  # TSTP comes a moment before a job is stopped or frozen, and CONT when it goes on.
  if (delete $got{TSTP} && !$since) {
    pause_job(\%job);
    $since = time;
    note_suspension();
  }
  if (delete $got{CONT}) {
    $was_continued = 1;
    if ($since) { ($suspended, $since) = $suspended + resume_job(\%job); note_suspension() }
  }
  stop_job(\%job, 'stopped') if delete $got{WINCH};
  return if !is_signalled() || defined $job{kill_at};
  # A batch system may signal the guard alone, or every process. The job is to get TERM once either way.
  my $all_had_term = sub { $job{in_batch} && $got{TERM} && $got{HUP} };
  nap_until(0.2, $all_had_term) if $job{in_batch};
  stop_job(\%job, 'signal', $all_had_term->());
  $job{cause} //= 'signal';
};

# A batch system signals processes one by one, so a script may exit 0 before TERM gets here. But all get CONT first.
$job{on_exit} = sub {
  return unless $job{in_batch};
  nap_until(0.1, \&is_signalled);
  nap_until(1, \&is_signalled) if $was_continued || $got{CONT};
  $job{cause} = 'signal' if is_signalled();
};

$job{on_start} = sub { system 'sh', $run, 'began', $job{began}, $guard, $job{pid}, $$ };
$job{has_begun} = sub { read_start("$directory/stage") =~ /^command\n/ };
$job{signal_steps} = sub { system('sh', $run, 'signal-steps', $_[0]) == 0 } if $job{in_batch};
$job{logs} = [map { open my $log, '>>', "$directory/$_"; $log } qw(out err)] if $job{max_log};
$job{exec} = sub {
  # A shell has its background commands ignore these, and no shell below can then trap them.
  $SIG{$_} = 'DEFAULT' for qw(INT QUIT);
  umask oct $job{umask};
  # What a login prints is no part of the logs.
  my @to_pipes = $job{max_log} ? ('sh', '-c', 'exec "$@" 7>&1 8>&2 >/dev/null 2>&1', 'sh') : ();
  exec @to_pipes, split(' ', $job{shell}), "$directory/job", $directory;
};

# Dying tells the broker that the attempt is lost.
supervise(\%job) or kill 'KILL', $$;
$SIG{$_} = 'IGNORE' for qw(TERM HUP USR1 USR2 TSTP);
my $code = $job{status} & 127 ? 128 + ($job{status} & 127) : $job{status} >> 8;
my $continued = $was_continued || $got{CONT} ? 'yes' : '';
exec 'sh', $run, 'ended', $job{began}, $job{oom_kills}, $code, $job{cause} // '', $continued, join ' ', usage_of(\%job);
