# Runs one job until the last of its processes is gone. Call `fork_guarded` once, and then `supervise` for each job.
#
# A job is a hash. Times are in seconds, and only the first two are needed:
#   exec                       called in the child, which leads a new process group
#   grace                      from TERM to KILL
#   limit                      when it is stopped
#   warning, warn_before       a signal's name, and how long before the limit it is due
#   has_begun                  says whether the setup is over
#   max_log, logs, cut_notice  the most bytes to write to each of two open files, and what follows them
#   on_start                   called after the fork
#   on_wake, input             called after every signal, when `input` can be read, and at least once a second
#   on_exit                    called when the command ends by itself, before what it left behind is stopped
#   signal_steps               sends a signal to Slurm's steps, which `srun` would kill at once if it got TERM itself
# Afterwards it has `status`, as from `waitpid`, and `cause` if it was stopped. `usage_of` gives what it used.
use strict;
our $is_subreaper;

# Samples are frequent while a job is young, and take only a small share of a CPU.
my ($SHORTEST_GAP, $LONGEST_GAP, $GAPS_PER_AGE, $GAP_PER_COST) = (0.025, 1, 20, 30);
my ($GAPS_PER_IDLE_AGE, $WARNING_GAP, $KILL_GAP) = (5, 0.25, 0.005);
my ($guard, $supervisor);
# Set by a signal, so that the next wait is skipped.
my $is_woken;

# A job that gets the signal before its exec acts as if there were no handler.
sub on_signal {
  my ($name, $handler) = @_;
  $SIG{$name} = sub {
    if ($supervisor && $$ != $supervisor) { $SIG{$name} = 'DEFAULT'; return kill $name, $$ }
    $is_woken = 1;
    $handler->($name);
  };
}

# Forks, and returns in the child, the supervisor. The parent stays as its guard: if either is killed, the other ends
# the job. The guard passes on signals, by a map from the name that it gets to the name that it sends.
sub fork_guarded {
  my %passed_on = @_;
  $guard = $$;
  become_subreaper();
  $supervisor = fork // exit 1;
  if (!$supervisor) {
    $supervisor = $$;
    setpgrp;
    become_subreaper();
    $SIG{CHLD} = sub { $is_woken = 1 };
    return $guard;
  }
  $SIG{$_} = sub { kill $passed_on{ $_[0] }, $supervisor if $supervisor } for keys %passed_on;
  # An earlier shell may have left it other children.
  1 until waitpid($supervisor, 0) == $supervisor;
  my $status = $?;
  undef $supervisor;
  undef $guard;
  watch_job({ status => $status, kill_at => 0, next_scan => 0, relays => [] }) if $is_subreaper;
  $status & 127 ? kill 'KILL', $$ : exit $status >> 8;
}

# Returns false, with the error in $!, if no process could be started.
sub supervise {
  my ($job) = @_;
  @$job{qw(relays cpu_seconds peak_bytes started)} = ([], 0, 0, now());
  @$job{qw(forked next_scan)} = ($job->{started}, $job->{started} + $SHORTEST_GAP);
  delete $job->{warning} unless defined $job->{limit};
  return 0 if $job->{max_log} && !open_relays($job);
  my $pid = fork // return 0;
  if (!$pid) {
    setpgrp;
    write_to_relays($job) if $job->{max_log};
    $job->{exec}->();
    exit 127;
  }
  @$job{qw(pid group)} = ($pid, $pid);
  close $_->{to} for @{ $job->{relays} };
  $job->{on_start}->() if $job->{on_start};
  watch_job($job);
  close_relays($job) if $job->{max_log};
  return 1;
}

# Sends TERM, unless someone else has, and KILL after the grace. A command that has ended keeps its own result.
sub stop_job {
  my ($job, $cause, $has_had_term) = @_;
  reap_children($job);
  return if defined $job->{kill_at};
  $job->{cause} = $cause unless defined $job->{status};
  unless (is_idle($job)) {
    sample_usage($job, job_processes($job));
    forget_others();
    $job->{processes} = [job_processes($job)];
  }
  my @processes = @{ $job->{processes} };
  if ($has_had_term) { $job->{had_term}{ identity($_) } = 1 for @processes }
  terminate($job, @processes);
  $job->{kill_at} = now() + $job->{grace};
  $job->{next_scan} = now() + $SHORTEST_GAP;
  $is_woken = 1;
}

# Time between these two is no part of the limit. The second returns how long that was.
sub pause_job { $_[0]{paused} = now() }

sub resume_job {
  my ($job) = @_;
  my $seconds = now() - delete $job->{paused};
  $job->{started} += $seconds;
  return $seconds;
}

sub age { ($_[0]{paused} // now()) - $_[0]{started} }

sub terminate {
  my ($job, @processes) = @_;
  my @due = grep !$job->{had_term}{ identity($_) }++, @processes;
  my $steps_had_term = $job->{signal_steps} && grep(is_srun($_), @due) && $job->{signal_steps}->('TERM');
  my @ids = map $_->{pid}, grep !($steps_had_term && is_srun($_)), @due;
  # A suspended process acts on TERM only once it runs again.
  kill $_, @ids for qw(TERM CONT);
}

# Returns whether any child is left.
sub reap_children {
  my ($job) = @_;
  while (1) {
    my ($pid, $status, @used) = reap();
    return $pid == 0 if $pid <= 0;
    $job->{status} //= $status if $pid == $job->{pid};
    count_ended($job, @used) if @used;
  }
}

sub is_gone {
  my ($job) = @_;
  my $has_children = reap_children($job);
  return 0 unless defined $job->{status};
  return !$has_children if $is_subreaper;
  return !$job->{seen} && !kill(0, -$job->{pid}) || !grep $_->{state} ne 'Z', job_processes($job);
}

sub watch_job {
  my ($job) = @_;
  my $has_exited;
  until ($job->{has_survivors}) {
    wait_for_news($job);
    my $is_gone = is_gone($job);
    if (defined $job->{status} && !defined $job->{kill_at} && !$has_exited++) {
      $job->{on_exit}->() if $job->{on_exit};
      $job->{left_processes} = !$is_gone;
      stop_job($job) unless $is_gone;
    }
    last if $is_gone;
    $job->{on_wake}->() if $job->{on_wake};
    stop_job($job, 'signal') if $guard && getppid != $guard;
    stop_job($job, 'limit') if defined $job->{limit} && age($job) >= $job->{limit};
    if (defined $job->{kill_at} && now() >= $job->{kill_at}) { kill_job($job) }
    elsif (now() >= $job->{next_scan}) { scan($job) }
  }
}

sub wait_for_news {
  my ($job) = @_;
  my $now = now();
  my $until = $job->{next_scan};
  $until = $job->{kill_at} if defined $job->{kill_at} && $job->{kill_at} < $until;
  my $wait = $until - $now;
  $wait = least($wait, $job->{limit} - age($job)) if defined $job->{limit} && !defined $job->{kill_at};
  my $inputs = '';
  vec($inputs, fileno $_, 1) = 1 for $job->{input} // (), map $_->{from}, @{ $job->{relays} };
  select $inputs, undef, undef, $is_woken || $wait < 0 ? 0 : $wait > $LONGEST_GAP ? $LONGEST_GAP : $wait;
  $is_woken = 0;
  relay_waiting($job) if $job->{max_log};
}

sub scan {
  my ($job) = @_;
  my $cpu_before = own_cpu_seconds();
  my $is_idle = !defined $job->{kill_at} && is_idle($job);
  unless ($is_idle) {
    $job->{processes} = [job_processes($job)];
    sample_usage($job, @{ $job->{processes} });
  }
  my @processes = @{ $job->{processes} };
  if (!defined $job->{kill_at}) { send_warning_if_due($job, @processes) }
  # An orphan that was forked too late for TERM gets it now. A child of a living process may be saving its work.
  elsif (defined $job->{status}) { terminate($job, grep $_->{parent} == $$, @processes) }

  my $age = age($job);
  my $gap = $is_subreaper ? least($LONGEST_GAP, $age / ($is_idle ? $GAPS_PER_IDLE_AGE : $GAPS_PER_AGE)) : $LONGEST_GAP / 2;
  $gap = most($gap, $SHORTEST_GAP, $GAP_PER_COST * (own_cpu_seconds() - $cpu_before));
  if ($job->{warning}) {
    my $until_due = $job->{limit} - $job->{warn_before} - $age;
    $gap = least($gap, $until_due > 0 ? $until_due : $WARNING_GAP);
  }
  $job->{next_scan} = now() + $gap;
}

# One round of KILL. Rounds slow down while a process waits in the kernel, as for a file server.
sub kill_job {
  my ($job) = @_;
  forget_others() if $job->{kills}++ % 10 == 0;
  $job->{has_survivors} = !kill_processes(job_processes($job));
  $job->{kill_at} = $job->{next_scan} = now() + least($LONGEST_GAP, $KILL_GAP * $job->{kills} / 10);
  return unless $job->{has_survivors};
  reap_children($job);
  # KILL's number.
  $job->{status} //= 9;
}
