/** The two programs of a shell at its site. They travel inside their commands, so nothing is installed there. */
import { readFileSync } from 'node:fs';
import type { TerminalRequest } from '../../api/terminal.ts';

/** They are read once, because an upgrade may replace the files. The build copies them to dist/. */
const read = (name: string) => readFileSync(new URL(name, import.meta.url), 'utf8');
const SERVER = read('terminal-server.pl');
const RELAY = read('terminal-relay.pl');

const RUN_PERL = `command -v perl >/dev/null && exec perl -C0 -e "$@"
echo 'gridlark: a shell needs Perl at its site, and there is no perl on the PATH there' >&2
exit 127`;

const perl = (program: string, ...words: string[]) => [
  ...['/bin/sh', '-c', RUN_PERL, 'gridlark-shell'],
  ...[program, '--', ...words],
];

/** It is not under TMPDIR, which a job's setup may change unknown to the relay. */
const socketDirectory = ({ keyDigest }: TerminalRequest) =>
  `/tmp/gridlark-shell-${keyDigest.slice(0, 24)}`;

/** The job's command, which runs the user's once the client has attached. */
export function serverCommand(terminal: TerminalRequest, command: readonly string[]): string[] {
  return perl(SERVER, socketDirectory(terminal), terminal.keyDigest, ...command);
}

/** What the client runs on the job's machine, to reach that. */
export function relayCommand(terminal: TerminalRequest): string[] {
  return perl(RELAY, socketDirectory(terminal));
}
