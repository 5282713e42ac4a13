# Sends the warning before the limit to the processes that are ready for it. It would kill any other.
use strict;

# Seconds from the command's start, or half of the time that it had then, if that is less. No warning comes before the
# first. Until the second, it waits for a handler that is surely the user's, and until the third, for any.
my ($SETTLE, $WAIT_FOR_OWN_HANDLER, $WAIT_FOR_ANY_HANDLER) = (1, 5, 30);
# On Linux, the only system whose handlers are read.
my %NUMBER = (HUP => 1, INT => 2, QUIT => 3, USR1 => 10, USR2 => 12, ALRM => 14, TERM => 15, XCPU => 24, VTALRM => 26);

sub has_signal { ($_[0] // 0) >> ($NUMBER{ $_[1] } - 1) & 1 }

sub is_shell {
  my ($process) = @_;
  # A script's process has the script's name.
  return (readlink("/proc/$process->{pid}/exe") // $process->{name}) =~ m{(^|/)(a|ba|da|k|mk|z|c|tc)?sh\d*$};
}

# A shell catches INT unasked, only to end. With a trap on EXIT, bash catches all, even VTALRM.
sub may_catch_unasked {
  my ($process, $signal) = @_;
  return is_shell($process) && ($signal eq 'INT' || has_signal($process->{caught}, 'VTALRM'));
}

# As for sigwait. A shell, or a program that blocks every signal, is only forking.
sub blocks_to_read {
  my ($process, $signal) = @_;
  return has_signal($process->{blocked}, $signal) && !has_signal($process->{blocked}, 'VTALRM') && !is_shell($process);
}

# A forked worker has its parent's handler, and would save its old state over the checkpoint. A subshell's traps are its own.
sub without_workers {
  my %is_warned = map { ($_->{pid} => 1) } @_;
  return grep !($_->{is_copy} && $is_warned{ $_->{parent} } && !is_shell($_)), @_;
}

sub send_warning_if_due {
  my ($job, @processes) = @_;
  my $signal = $job->{warning} or return;
  my $age = age($job);
  $job->{begun} //= $age if !$job->{has_begun} || $job->{has_begun}->();
  return if !defined $job->{begun} || $age < $job->{limit} - $job->{warn_before};
  my $has_waited = sub { $age >= $job->{begun} + least($_[0], ($job->{limit} - $job->{begun}) / 2) };
  return unless $has_waited->($SETTLE);

  # These two catch signals only to pass them on to all below them, ready or not.
  my @living = grep $_->{state} ne 'Z' && $_->{name} !~ /^(timeout|srun)$/, @processes;
  my @catching = grep has_signal($_->{caught}, $signal) || blocks_to_read($_, $signal), grep !is_just_forked($_), @living;
  my @targets = grep !may_catch_unasked($_, $signal), @catching;
  if (!@targets && $has_waited->($WAIT_FOR_OWN_HANDLER)) {
    # The handlers of a step's tasks cannot be seen from here.
    return delete $job->{warning} if $job->{signal_steps} && grep(is_srun($_), @processes) && $job->{signal_steps}->($signal);
    @targets = @catching;
  }
  if (!@targets && $has_waited->($WAIT_FOR_ANY_HANDLER)) {
    # A shell only wraps the program, which may yet install a handler.
    @targets = grep $_->{pid} == $job->{pid} && !is_shell($_), @living;
    # Where handlers cannot be seen, the program is taken to be the first process that is no shell.
    @targets = (grep !is_shell($_), @living)[0] // () if $^O ne 'linux';
  }
  delete $job->{warning} if kill $signal, map $_->{pid}, without_workers(@targets);
}
