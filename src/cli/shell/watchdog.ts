import { spawn } from 'node:child_process';
import { defaultHome } from '../../api/home.ts';

/**
 * Reads lines of a name and a value until its input ends, as it does however the client dies. It leaves the terminal
 * alone if the user's own shell has set its modes since. A broker that is away is tried for about ten minutes.
 */
const SCRIPT = `home=$1 job= before= raw= tries=120
shift
while read -r name value; do
  case $name in job) job=$value ;; modes) before=\${value% *} raw=\${value#* } ;; esac
done
[ -z "$raw" ] || [ "$(stty -g <&3)" != "$raw" ] || stty "$before" <&3
exec 3<&-
while [ -n "$job" ] && [ -d "$home" ] && [ $((tries -= 1)) -ge 0 ] && ! "$@" cancel "$job"; do sleep 5; done`;

/** A process that cancels the job and restores the terminal if this one ends without doing so, as after `kill -9`. */
export class Watchdog {
  private readonly child = spawn(
    '/bin/sh',
    ['-c', SCRIPT, 'gridlark-watchdog', defaultHome(), process.execPath, process.argv[1]!],
    {
      cwd: '/',
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore', process.stdin.isTTY ? 0 : 'ignore'],
      env: { ...process.env, GRIDLARK_HOME: defaultHome() },
    },
  );

  constructor() {
    this.child.stdin!.on('error', () => undefined);
  }

  /** With no id, there is nothing left to cancel. */
  setJob(id = ''): void {
    this.child.stdin!.write(`job ${id}\n`);
  }

  /** Both are as `stty -g` prints them. */
  setModes(before: string, raw: string): void {
    this.child.stdin!.write(`modes ${before} ${raw}\n`);
  }
}
