/**
 * The two scripts in an attempt's directory: `run` claims the attempt, watches over `job` and records
 * its end, and `job` becomes the user's command.
 */
import { SECOND_MS } from '../../model/units.ts';
import type { EndReport, Launch } from '../site.ts';
import {
  DEFINE_DETACH,
  exportAll,
  isShellName,
  NOW,
  quote,
  quoteAll,
  sitePath,
} from './shell-text.ts';

/** Both are ignored by default, so they cannot harm a process that has inherited a wrapper's id. */
const LIMIT_SIGNAL = 'URG';
export const STOP_SIGNAL = 'WINCH';
/** What the job's shell keeps for itself. */
const SHELL_OWN = /^(PWD|OLDPWD|OPTIND|IFS|SHLVL|_)$/;

/** Prints when a process began, which tells it from a later one with the same id. */
export const birthOf = (pid: string) => `LC_ALL=C TZ=UTC ps -o lstart= -p ${pid} 2>/dev/null`;

export const CAUSES = ['limit', 'stopped', 'signal'] as const;

export interface Ending {
  readonly atMs: number;
  readonly exitCode: number;
  /** Set if the wrapper ended the job; `signal` if someone else told it to. */
  readonly cause: (typeof CAUSES)[number] | undefined;
  /** How far the job's script got. */
  readonly stage: string;
}

export function wrapperScript({ limitMs }: Launch, graceMs: number, hasSetup: boolean): string {
  const seconds = (ms: number) => Math.ceil(ms / SECOND_MS);
  const timer = (ms: number) =>
    `sleep ${(ms / SECOND_MS).toFixed(3)} || sleep ${seconds(ms)}; kill -s ${LIMIT_SIGNAL} $1`;
  return `d=\${0%/*} mask=$(umask)
umask 077
mkdir "$d/claim" || exit 0
${DEFINE_DETACH}
job= code= cause= timer= shell=sh
${hasSetup ? `command -v bash >/dev/null && shell='bash -l'` : ''}

signal() { kill -s "$1" -- "-$job" || { [ -z "$code" ] && kill -s "$1" "$job"; }; }
empty() {
  signal "$1" || return 0
  signal CONT
  if sleep 0.01; then nap=0.1 naps=${Math.ceil(graceMs / 100)}; else nap=1 naps=${seconds(graceMs)}; fi
  while [ "$naps" -gt 0 ]; do
    signal 0 || return 0
    sleep "$nap"
    naps=$((naps - 1))
  done
  signal KILL
}
halt() {
  [ -z "$cause$code" ] || return 0
  cause=$1
  [ "$cause" = signal ] && [ -e "$d/stop" ] && cause=stopped
  empty "$2"
}

: >"$d/out" >"$d/err" >"$d/stage"
began=$(${NOW})
(umask "$mask"; detach $shell "$d/job" "$d") &
job=$!
trap 'halt limit TERM' ${LIMIT_SIGNAL}
trap 'halt stopped TERM' ${STOP_SIGNAL}
# Slurm signals every process of a job itself.
trap 'if [ -n "$SLURM_JOB_ID" ]; then halt signal 0; else halt signal TERM; fi' TERM HUP
${limitMs === undefined ? '' : `detach sh -c '${timer(limitMs)}' sh $$ & timer=$!`}
${birthOf('"$job"')} >"$d/birth"
echo "$began $$ $job $timer" >"$d/began"

wait "$job"
status=$?
# A trap cuts the first wait short.
[ -z "$cause" ] || { wait "$job"; again=$?; [ "$again" = 127 ] || status=$again; }
code=$status ended=$(${NOW})
[ -z "$timer" ] || kill -s KILL -- "$timer" "-$timer"
empty TERM
echo "$ended $code $cause" >"$d/ended"
exit "$code"
`;
}

export function jobScript(
  { command, directory, files }: Launch,
  environment: Readonly<Record<string, string>>,
  setup: string | undefined,
): string {
  const variables = Object.entries(environment).filter(([name]) => !SHELL_OWN.test(name));
  const program = command[0] ?? '';
  // Only `env` can set a name that the shell cannot, and it would take `a=b` for one more of them.
  const odd = variables.filter(([name]) => !isShellName(name) && !program.includes('='));
  const prefix = odd.length > 0 ? ['env', '--', ...odd.map((pair) => pair.join('='))] : [];
  const reached = (stage: string) => `echo ${stage} >|"$gridlark_attempt/stage"`;
  const refuse = (stage: 'missing' | 'forbidden', code: number) =>
    `{ ${reached(stage)}; printf 'gridlark: %s\\n' ${quote(cannotRun(stage, program))} >&2; exit ${code}; }`;
  const check = program.includes('/')
    ? `[ -e ${quote(program)} ] || ${refuse('missing', 127)}
[ -x ${quote(program)} ] || ${refuse('forbidden', 126)}`
    : `command -v -- ${quote(program)} >/dev/null || ${refuse('missing', 127)}`;
  return `gridlark_attempt=$1
set --
exec </dev/null >>"$gridlark_attempt/out" 2>>"$gridlark_attempt/err"
${reached('directory')}
cd ${files ? '"$gridlark_attempt/work"' : sitePath(directory)} || exit 126
${exportAll(Object.fromEntries(variables))}
${setup ? `${reached('setup')}\nset -e\neval ${quote(setup)}\nset +e` : ''}
${check}
${reached('command')}
exec ${quoteAll([...prefix, ...command])}
`;
}

function cannotRun(stage: 'missing' | 'forbidden', program = ''): string {
  return stage === 'missing'
    ? `command not found: ${program}`
    : `permission denied: ${program}; is it executable?`;
}

export function reportOf(ending: Ending, { command, directory }: Launch): EndReport {
  const { atMs: endedMs, exitCode, cause, stage } = ending;
  const report = (how: EndReport['how'], detail?: string) => ({ how, exitCode, detail, endedMs });
  if (cause === 'signal') return report('lost', 'it was ended from outside, as at a shutdown');
  if (cause) return report(cause);
  switch (stage) {
    case 'command':
      return report('exited');
    case 'missing':
    case 'forbidden':
      return report('exited', cannotRun(stage, command[0]));
    case 'directory':
      return report('failed', `the directory ${directory} does not exist there, or is closed`);
    case 'setup':
      return report('failed', `the site's setup failed with status ${exitCode}; see the job's log`);
    default:
      return report('failed', "the account's login scripts ended the job's shell");
  }
}
