# Runs the keeper's commands one after another. launcher.ts is the other end of descriptor 3.
# A request is its size on a line, and then its commands, each as words that end in NUL. No shell reads them.
# The child writes "started" before exec, so if the connection closes without that, nothing has run, and a
# child whose keeper is dead dies of SIGPIPE. All else is done before the fork, where it costs least.
# Commands that have not begun are dropped on SIGURG, which is ignored until its handler is set. They are
# also dropped after a command that was killed, that left processes behind, or whose setup failed.
%ENV = ();
$0 = 'gridlark-launcher';
open my $keeper, '+<&=', 3 or exit;
my @waiting;
my $own_umask = umask;
my $drop = $SIG{URG} = sub {
  my $count = () = splice @waiting;
  syswrite $keeper, "dropped $count\n" if $count;
};
while (my $size = <$keeper>) {
  read($keeper, my $request, $size) == $size or exit;
  my @words = $request =~ /([^\0]*)\0/g;
  @waiting = map [splice @words, 0, shift @words], 1 .. shift @words;
  while (my $words = shift @waiting) {
    my ($directory, $out, $err, $umask, $in_setup, $count, @command) = @$words;
    for (splice @command, 0, $count) {
      my ($name, $value) = split /=/, $_, 2;
      if (defined $value) { $ENV{$name} = $value } else { delete $ENV{$name} }
    }
    umask 077;
    open STDOUT, '>', $out and open STDERR, '>', $err and chdir $directory or exit;
    umask(length $umask ? $umask + 0 : $own_umask);
    my ($from_setup, $to_launcher);
    if ($in_setup) {
      local $^F = 1000;
      pipe $from_setup, $to_launcher or exit;
      push @command, fileno $to_launcher;
    }
    defined(my $child = fork) or exit;
    if ($child == 0) {
      setpgrp;
      close $from_setup if $in_setup;
      syswrite $keeper, "started $$\n" and exec { $command[0] } @command;
      syswrite $keeper, 'failed ' . ($! + 0) . "\n";
      exit;
    }
    waitpid $child, 0;
    my $left = kill 0, -$child;
    if ($in_setup) {
      vec(my $readable = '', fileno $from_setup, 1) = 1;
      $in_setup = 0 if select($readable, undef, undef, 0) > 0;
    }
    $drop->() if $left or $in_setup or $? & 127;
    1 until syswrite $keeper, "ended $? $left $in_setup\n";
  }
}
