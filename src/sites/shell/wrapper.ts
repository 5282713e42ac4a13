/** The `run` script in an attempt's directory, which claims the attempt, supervises `job` and records its end. */
import { SECOND_MS } from '../../model/units.ts';
import { tidyPath } from '../files/staging.ts';
import { SLOW_SETUP, type EndReport, type Launch } from '../site.ts';
import { cannotRun } from './job-script.ts';
import { DEFINE_DETACH, measure, NOW, overwrite } from './shell-text.ts';

/** Signals to the wrapper. Both are ignored by default, so they cannot harm a process that has inherited a wrapper's id. */
const LIMIT_SIGNAL = 'URG';
export const STOP_SIGNAL = 'WINCH';

/** Prints when a process began, which tells it from a later one with the same id. */
export const startTimeOf = (pid: string) => `LC_ALL=C TZ=UTC ps -o lstart= -p ${pid} 2>/dev/null`;

export const CAUSES = ['limit', 'stopped', 'signal'] as const;

export interface ExitRecord {
  readonly atMs: number;
  /** The same by the site's clock. */
  readonly siteAtMs: number;
  readonly exitCode: number;
  /** Set if the wrapper ended the job; `signal` if someone else told it to. */
  readonly cause: (typeof CAUSES)[number] | undefined;
  /** How far the job's script got. */
  readonly stage: string;
  /** The bytes of each log, and the outputs' files and bytes, as the job's own machine saw them. */
  readonly written: Readonly<Record<'out' | 'err' | 'files' | 'bytes', number>>;
}

/** Whether a stage proves that no command ran. The script records each stage before it goes on. */
export const isBeforeCommand = (stage: string) => ['login', 'directory', 'setup'].includes(stage);

/** What the wrapper must know of a batch system that runs it. */
export interface WrapperHooks {
  /** It signals every process of a job that it ends, so the wrapper passes no signal on. */
  readonly signalsEveryProcess?: boolean;
  /** Shell text that runs just after the command, and succeeds if the batch system was ending the job. */
  readonly wasEnded?: string;
  /** Shell text for the job's id and its node, with a space between them. */
  readonly identity?: string;
}

/** The `run` script. */
export function wrapperScript(
  { limitMs, files }: Launch,
  graceMs: number,
  hasSetup: boolean,
  { signalsEveryProcess, wasEnded, identity }: WrapperHooks,
): string {
  const outputs = files?.outputs.map(tidyPath) ?? [];
  const seconds = (ms: number) => Math.ceil(ms / SECOND_MS);
  const naps = Math.max(1, Math.ceil(graceMs / 100));
  const timer = (ms: number) =>
    `sleep ${(ms / SECOND_MS).toFixed(3)} || sleep ${seconds(ms)}; kill -s ${LIMIT_SIGNAL} $1`;
  return `d=\${0%/*} mask=$(umask)
umask 077
if ! said=$({ echo 1<>"$d/fault" && mkdir "$d/claim"; } 2>&1); then
  [ -e "$d/claim" ] || ${overwrite('"$d/fault"', '"$said"')}
  exit 0
fi
${identity ? overwrite('"$d/identity"', identity) : ''}
${DEFINE_DETACH}
job= code= cause= timer= signalled= shell=sh
${hasSetup ? `command -v bash >/dev/null && shell='bash -l'` : ''}

signal() { kill -s "$1" -- "-$job" || { [ -z "$code" ] && kill -s "$1" "$job"; }; }
empty() {
  signal "$1" || return 0
  signal CONT
  if sleep 0.01; then nap=${(graceMs / naps / SECOND_MS).toFixed(3)} naps=${naps}; else nap=1 naps=${seconds(graceMs)}; fi
  while [ "$naps" -gt 0 ]; do
    signal 0 || return 0
    sleep "$nap"
    naps=$((naps - 1))
  done
  signal KILL
}
halt() {
  [ "$1" != signal ] || signalled=yes
  [ -z "$cause$code" ] || return 0
  cause=$1
  empty "$2"
}

began=$(${NOW})
(umask "$mask"; detach $shell "$d/job" "$d") &
job=$!
trap 'halt limit TERM' ${LIMIT_SIGNAL}
trap 'halt stopped TERM' ${STOP_SIGNAL}
trap 'halt signal ${signalsEveryProcess ? 0 : 'TERM'}' TERM HUP
${limitMs === undefined ? '' : `detach sh -c '${timer(limitMs)}' sh $$ & timer=$!`}
${startTimeOf('"$job"')} >"$d/birth"
${overwrite('"$d/began"', '"$began $$ $job $timer"')}

wait "$job"
status=$?
# A trap cuts the first wait short.
[ -z "$cause" ] || { wait "$job"; again=$?; [ "$again" = 127 ] || status=$again; }
code=$status
ended=$(${NOW}) || ended=$(${NOW})
[ -z "$timer" ] || kill -s KILL -- "$timer" "-$timer"
${wasEnded ? `[ -n "$cause" ] || ! { ${wasEnded}; } || cause=signal` : ''}
[ "$cause" = signal ] && [ -e "$d/stop" ] && cause=stopped
empty TERM

read -r stage <"$d/stage"
[ "$stage" != setup ] || grep . "$d/err" | tail -n 1 | cut -c 1-400 1<>"$d/fault"
set -- $(wc -c <"$d/out" || echo 0) $(wc -c <"$d/err" || echo 0) ${outputs.length > 0 ? `$(cd "$d/work" && ${measure(outputs)})` : ''}
# A file system that copies on write needs room even for this.
until ${overwrite('"$d/ended"', '"$ended $code ${cause:--} ${stage:-unknown} $*"')} || [ ! -d "$d" ]; do sleep 1; done
# A batch system may record a success only if the command succeeded.
[ "$code" != 0 ] || [ "$cause$stage" = command ] || code=1
exit "$code"
`;
}

/** The end that an exit record shows. `fault` is the last line that `setup` printed as an error. */
export function reportOf(ending: ExitRecord, launch: Launch, fault: string): EndReport {
  const { atMs: endedMs, exitCode, cause, stage } = ending;
  const report = (how: EndReport['how'], detail?: string) => ({ how, exitCode, detail, endedMs });
  if (cause === 'signal') return report('lost', 'it was ended from outside, as at a shutdown');
  if (cause === 'limit' && isBeforeCommand(stage)) return SLOW_SETUP;
  if (cause) return report(cause);
  switch (stage) {
    case 'command':
      return report('exited');
    case 'missing':
    case 'forbidden':
      return report('exited', cannotRun(stage, launch.command[0]));
    case 'login':
      return { how: 'site-fault', detail: "the account's login scripts ended the job's shell" };
    case 'directory': {
      if (launch.files) return { how: 'site-fault', detail: 'its scratch directory is missing' };
      const detail = `the directory ${launch.directory} does not exist there, or is closed`;
      return { how: 'refused', detail };
    }
    case 'setup': {
      const words = fault.replace(/^.*\/job: (eval: )?(line )?\d+: (eval: )?/, '');
      const detail = `the site's setup failed with status ${exitCode}${words && `: ${words}`}`;
      return { how: 'site-fault', detail };
    }
    default:
      return report('failed', 'the site has no record of whether its command began');
  }
}
