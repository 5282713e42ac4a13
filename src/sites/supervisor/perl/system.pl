# What the supervisor needs of the kernel. It loads no module on Linux: a minimal Perl lacks them, and each slows a fork.
use strict;

# The numbers of prctl, wait4 and clock_gettime, by the machine type in Perl's own ELF header.
my %CALLS = (
  62 => [157, 61, 228],                           # x86-64
  3  => [172, 114, 265],                          # x86
  40 => [172, 114, 263],                          # ARM
  22 => [172, 114, 260],                          # s390
  (map { ($_ => [171, 114, 246]) } 20, 21),        # POWER
  (map { ($_ => [167, 260, 113]) } 183, 243, 258), # ARM64, RISC-V, LoongArch
);
my ($SET_CHILD_SUBREAPER, $NO_HANG, $MONOTONIC, $OWN_CPU) = (36, 1, 1, 2);

sub read_start {
  open my $file, '<', $_[0] or return '';
  sysread $file, my $text, 4096;
  return $text // '';
}

my $elf = $^O eq 'linux' ? read_start('/proc/self/exe') : '';
my ($PRCTL, $WAIT4, $CLOCK) = @{ $elf && $CALLS{ unpack 'x18 S', $elf } || [] };
my $has_fine_time = !$CLOCK && eval { require Time::HiRes };
our $is_subreaper;

# Makes this process the parent of every descendant that is orphaned, so that none can leave its tree.
sub become_subreaper { $is_subreaper = $PRCTL && syscall($PRCTL, $SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0 }

sub read_clock {
  my $time = "\0" x 16;
  syscall $CLOCK, 0 + $_[0], $time;
  my ($seconds, $nanoseconds) = unpack 'l!2', $time;
  return $seconds + $nanoseconds / 1e9;
}

sub now { $CLOCK ? read_clock($MONOTONIC) : $has_fine_time ? Time::HiRes::time() : time }
sub own_cpu_seconds { $CLOCK ? read_clock($OWN_CPU) : 0 }
sub nap { select undef, undef, undef, $_[0] }
sub least { (sort { $a <=> $b } grep defined, @_)[0] }
sub most { (sort { $b <=> $a } grep defined, @_)[0] }

# Collects a child that has ended. Returns its id, which is 0 if all are running and -1 if there is none, and its status.
# On Linux there follow the CPU seconds of it and of those that it waited for, and the peak bytes of the largest.
sub reap {
  return (waitpid(-1, $NO_HANG), $?) unless $WAIT4;
  my ($status, $usage) = ("\0" x 4, "\0" x 256);
  my $pid = syscall $WAIT4, -1, $status, $NO_HANG, $usage;
  my ($user, $user_micros, $system, $system_micros, $kibibytes) = unpack 'l!5', $usage;
  return ($pid, unpack('i', $status), $user + $system + ($user_micros + $system_micros) / 1e6, 1024 * $kibibytes);
}
