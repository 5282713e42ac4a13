/** The `run` script in an attempt's directory, which claims the attempt, has `job` supervised and records its end. */
import { outputHolders } from '../files/outputs.ts';
import { SLOW_SETUP, type EndReport, type Launch, type Usage } from '../site.ts';
import { settingsOf, type CAUSES, type Supervision } from '../supervisor/program.ts';
import { cannotRun } from './job-script.ts';
import { shellSupervisor } from './shell-supervisor.ts';
import { measure, NOW, overwrite, quoteAll } from './shell-text.ts';

/** The Perl program's name in an attempt's directory. */
export const SUPERVISOR_FILE = 'supervisor.pl';
/** In an exit record, before what the job used. */
export const USAGE_MARK = 'used';

/** Prints when a process began, which tells it from a later one with the same id. */
export const startTimeOf = (pid: string) => `LC_ALL=C TZ=UTC ps -o lstart= -p ${pid} 2>/dev/null`;

/** In an exit record, in place of a cause. */
export const DOUBT = '?';

export interface ExitRecord {
  readonly atMs: number;
  /** The same by the site's clock. */
  readonly siteAtMs: number;
  readonly exitCode: number;
  /** Set if the wrapper ended the job; `signal` if someone else told it to. */
  readonly cause: (typeof CAUSES)[number] | undefined;
  /** The batch system or the kernel may have ended a part of the job, whatever its exit code. */
  readonly isDoubtful: boolean;
  readonly usage: Usage | undefined;
  /** How far the job's script got. */
  readonly stage: string;
  /** The bytes of each log, and the outputs' files and bytes, as the job's own machine saw them. */
  readonly written: Readonly<Record<'out' | 'err' | 'files' | 'bytes', number>>;
}

/** Whether a stage proves that no command ran. The script records each stage before it goes on. */
export const isBeforeCommand = (stage: string) => ['login', 'directory', 'setup'].includes(stage);

/** What the wrapper must know of a batch system that runs it. */
export interface WrapperHooks {
  /** Shell text for the job's id and its node, with a space between them. */
  readonly identity: string;
  /** Shell text that succeeds if the job had processes which the batch system can end unknown to the wrapper. It ran for `$seconds`. */
  hadSteps(launch: Launch): string;
  /** Shell text that succeeds if some of the job's processes may have run where the wrapper cannot measure them. */
  ranElsewhere(launch: Launch): string;
  /** Shell text that sends the signal named by `$2` to the job's steps, and to nothing else. */
  readonly signalSteps: string;
}

/**
 * Prints a count that rises when the kernel kills any process on this machine for want of memory. Before Linux
 * 4.13 there is none, so for a job in a control group it prints something new each time.
 */
const OOM_KILLS = `grep '^oom_kill ' /proc/vmstat || { grep -q 'memory.*/job' /proc/self/cgroup && ${NOW}; }`;

/** What the wrapper cannot rule out under a batch system, it leaves to the broker. */
const judgeEnd = (
  batch: WrapperHooks,
  launch: Launch,
) => `seconds=$(expr "\${ended%%.*}" - "\${began%%.*}")
if [ -n "$continued" ] || [ "$code" = 137 ] || [ "$kills" != "$(${OOM_KILLS})" ] || { ${batch.hadSteps(launch)}; }; then
  doubt='${DOUBT}'
fi
if ${batch.ranElsewhere(launch)}; then usage=; fi`;

/** Defines `record_start BEGAN WRAPPER JOB HELPER`, and `record_end BEGAN KILLS CODE CAUSE CONTINUED USAGE`, which exits. */
function defineRecords(launch: Launch, batch: WrapperHooks | undefined): string {
  const outputs = launch.files ? outputHolders(launch.files) : [];
  return `record_start() {
${startTimeOf('"$3"')} >"$d/birth"
${overwrite('"$d/began"', '"$*"')}
}
record_end() {
began=$1 kills=$2 code=$3 cause=$4 continued=$5 usage=$6 doubt=
ended=$(${NOW}) || ended=$(${NOW})
${batch ? judgeEnd(batch, launch) : ''}
[ "$cause" = signal ] && [ -e "$d/stop" ] && cause=stopped
read -r stage <"$d/stage"
[ "$stage" != setup ] || grep . "$d/err" | tail -n 1 | cut -c 1-400 1<>"$d/fault"
set -- $(wc -c <"$d/out" || echo 0) $(wc -c <"$d/err" || echo 0) ${outputs.length > 0 ? `$(cd "$d/work" && ${measure(outputs)})` : ''}
# A file system that copies on write needs room even for this.
until ${overwrite('"$d/ended"', `"$ended $code \${cause:-\${doubt:--}} \${stage:-unknown} $*\${usage:+ ${USAGE_MARK} $usage}"`)} || [ ! -d "$d" ]; do sleep 1; done
# A batch system may record a success only if the command succeeded.
[ "$code" != 0 ] || [ "$cause$stage" = command ] || code=1
exit "$code"
}`;
}

/** The `run` script. It becomes `supervisor/perl/wrapper.pl`, which calls it again with arguments. */
export function wrapperScript(
  launch: Launch,
  supervision: Supervision,
  logsIn: boolean,
  batch: WrapperHooks | undefined,
): string {
  const settings = [...settingsOf(supervision), ...(batch ? ['in_batch', '1'] : [])];
  return `d=\${0%/*} mask=$(umask)
umask 077
${defineRecords(launch, batch)}
case $1 in
  began) shift; record_start "$@"; exit ;;
  ended) shift; record_end "$@" ;;
  signal-steps) ${batch?.signalSteps ?? 'false'}; exit ;;
esac
if ! said=$({ echo 1<>"$d/fault" && mkdir "$d/claim"; } 2>&1); then
  [ -e "$d/claim" ] || ${overwrite('"$d/fault"', '"$said"')}
  exit 0
fi
${batch ? overwrite('"$d/identity"', batch.identity) : ''}
shell=sh kills=${batch ? `$(${OOM_KILLS})` : ''}
${logsIn ? `command -v bash >/dev/null && shell='bash -l'` : ''}
began=$(${NOW})
if perl -e 'use 5.010; use strict'; then
  exec perl "$d/${SUPERVISOR_FILE}" "$0" began "$began" oom_kills "$kills" umask "$mask" shell "$shell" ${quoteAll(settings)}
fi
${shellSupervisor(supervision, batch !== undefined)}
`;
}

/** The end that an exit record shows. `fault` is the last line that `setup` printed as an error. */
export function reportOf(ending: ExitRecord, launch: Launch, fault: string): EndReport {
  const { atMs: endedMs, exitCode, cause, stage, usage } = ending;
  const report = (how: EndReport['how'], detail?: string) => ({
    how,
    exitCode,
    detail,
    endedMs,
    usage,
  });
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
