/** The `run` script in an attempt's directory, which claims the attempt, supervises `job` and records its end. */
import { SECOND_MS } from '../../model/units.ts';
import { outputHolders } from '../files/outputs.ts';
import { SLOW_SETUP, type EndReport, type Launch } from '../site.ts';
import { cannotRun } from './job-script.ts';
import { DEFINE_DETACH, measure, NOW, overwrite } from './shell-text.ts';

/** Signals to the wrapper. Both are ignored by default, so they cannot harm a process that has inherited a wrapper's id. */
const LIMIT_SIGNAL = 'URG';
export const STOP_SIGNAL = 'WINCH';

/** Prints when a process began, which tells it from a later one with the same id. */
export const startTimeOf = (pid: string) => `LC_ALL=C TZ=UTC ps -o lstart= -p ${pid} 2>/dev/null`;

export const CAUSES = ['limit', 'stopped', 'signal'] as const;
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
}

/**
 * Prints a count that rises when the kernel kills any process on this machine for want of memory. Before Linux
 * 4.13 there is none, so for a job in a control group it prints something new each time.
 */
const OOM_KILLS = `grep '^oom_kill ' /proc/vmstat || { grep -q 'memory.*/job' /proc/self/cgroup && ${NOW}; }`;

/**
 * Under a batch system. It may signal the wrapper alone, or every process, and only the death of a sentinel
 * tells which. The job is to get TERM once either way.
 */
const WATCH_FOR_END = `kills=$(${OOM_KILLS})
detach sh -c 'while kill -s 0 $1; do sleep 60; done' sh $$ & sentinel=$!`;

/**
 * A batch system signals processes one by one, so a script may exit 0 before TERM reaches the wrapper. But all get
 * CONT before any gets TERM, so the wrapper knows to wait. What it cannot rule out, it leaves to the broker.
 */
const judgeEnd = (hadSteps: string) => `[ -n "$cause" ] || sleep 0.1
[ -n "$cause$signalled" ] || [ -z "$continued" ] || sleep 1
[ -n "$cause" ] || [ -z "$signalled" ] || cause=signal
seconds=$(expr "\${ended%%.*}" - "\${began%%.*}")
if [ -n "$continued" ] || [ "$code" = 137 ] || [ "$kills" != "$(${OOM_KILLS})" ] || { ${hadSteps}; }; then
  doubt='${DOUBT}'
fi
kill -s KILL -- "$sentinel" "-$sentinel"`;

/** The `run` script. */
export function wrapperScript(
  launch: Launch,
  graceMs: number,
  logsIn: boolean,
  batch: WrapperHooks | undefined,
): string {
  const { limitMs, files } = launch;
  const outputs = files ? outputHolders(files) : [];
  const seconds = (ms: number) => Math.ceil(ms / SECOND_MS);
  const naps = Math.max(1, Math.ceil(graceMs / 100));
  const withLimit = (text: (ms: number) => string) => (limitMs === undefined ? '' : text(limitMs));
  return `d=\${0%/*} mask=$(umask)
umask 077
if ! said=$({ echo 1<>"$d/fault" && mkdir "$d/claim"; } 2>&1); then
  [ -e "$d/claim" ] || ${overwrite('"$d/fault"', '"$said"')}
  exit 0
fi
${batch ? overwrite('"$d/identity"', batch.identity) : ''}
${DEFINE_DETACH}
job= code= cause= timer= sentinel= signalled= continued= doubt= woken= since= suspended=0 shell=sh
${logsIn ? `command -v bash >/dev/null && shell='bash -l'` : ''}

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
  [ -z "$cause$code" ] || return 0
  cause=$1
  empty "$2"
}
terminate() {
  signalled=yes
  if [ -n "$sentinel" ] && sleep 0.1 && ! kill -s 0 "$sentinel"; then halt signal 0; else halt signal TERM; fi
}
arm() { detach sh -c 'sleep $2 || sleep $3; kill -s ${LIMIT_SIGNAL} $1' sh $$ "$@" & timer=$!; }
disarm() { [ -z "$timer" ] || kill -s KILL -- "$timer" "-$timer"; timer=; }
# TSTP comes a moment before a job is stopped or frozen, and CONT when it goes on. Its limit waits meanwhile.
pause() {
  [ -z "$since$cause$code" ] || return 0
  disarm
  since=$(date +%s)
  ${overwrite('"$d/suspended"', '"$suspended $since"')}
}
resume() {
  continued=yes
  [ -n "$since" ] && [ -z "$code" ] || return 0
  now=$(date +%s) && suspended=$((suspended + now - since))
  since=
  ${overwrite('"$d/suspended"', '"$suspended"')}
  ${withLimit((ms) => `left=$((\${began%%.*} + ${seconds(ms) + 1} + suspended - now)); arm $((left > 0 ? left : 0)) 0`)}
}

${batch ? WATCH_FOR_END : ''}
began=$(${NOW})
(umask "$mask"; detach $shell "$d/job" "$d") &
job=$!
on() { trap "woken=yes; $2" $1; }
on ${LIMIT_SIGNAL} 'halt limit TERM'
on ${STOP_SIGNAL} 'halt stopped TERM'
on 'TERM HUP' terminate
${batch ? 'on TSTP pause; on CONT resume' : ''}
for name in USR1 USR2; do on $name "kill -s $name $job"; done
${withLimit((ms) => `arm ${(ms / SECOND_MS).toFixed(3)} ${seconds(ms)}`)}
${startTimeOf('"$job"')} >"$d/birth"
${overwrite('"$d/began"', '"$began $$ $job $timer"')}

wait "$job"
status=$?
# A trap cuts a wait short. A shell may answer 127 for a job whose status it has given already.
while [ -n "$woken" ] && [ "$status" -gt 128 ]; do
  woken=
  kill -s 0 "$job"; gone=$?
  wait "$job"; again=$?
  [ "$again $gone" = '127 1' ] || status=$again
done
code=$status
ended=$(${NOW}) || ended=$(${NOW})
disarm
${batch ? judgeEnd(batch.hadSteps(launch)) : ''}
[ "$cause" = signal ] && [ -e "$d/stop" ] && cause=stopped
empty TERM

read -r stage <"$d/stage"
[ "$stage" != setup ] || grep . "$d/err" | tail -n 1 | cut -c 1-400 1<>"$d/fault"
set -- $(wc -c <"$d/out" || echo 0) $(wc -c <"$d/err" || echo 0) ${outputs.length > 0 ? `$(cd "$d/work" && ${measure(outputs)})` : ''}
# A file system that copies on write needs room even for this.
until ${overwrite('"$d/ended"', '"$ended $code ${cause:-${doubt:--}} ${stage:-unknown} $*"')} || [ ! -d "$d" ]; do sleep 1; done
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
