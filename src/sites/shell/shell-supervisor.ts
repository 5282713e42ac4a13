/** The part of the `run` script that supervises a job on a machine without Perl. It measures nothing, and loses orphans that leave their session. */
import { SECOND_MS } from '../../model/units.ts';
import type { Supervision } from '../supervisor/program.ts';
import { capped, DEFINE_FAMILY, DEFINE_WARN, warningDueMs } from '../supervisor/without-perl.ts';
import { DEFINE_DETACH, overwrite, quote, STOP_SIGNAL } from './shell-text.ts';

/** Like `STOP_SIGNAL`, it is ignored by default. */
export const LIMIT_SIGNAL = 'URG';

const seconds = (ms: number) => Math.ceil(ms / SECOND_MS);

/** A batch system may signal the wrapper alone, or every process, and only the death of a sentinel tells which. The job is to get TERM once either way. */
const START_SENTINEL = `detach sh -c 'while kill -s 0 $1; do sleep 60; done' sh $$ & sentinel=$!`;

/** A batch system signals processes one by one, so a script may exit 0 before TERM reaches the wrapper. But all get CONT first. */
const AWAIT_LATE_TERM = `[ -n "$cause" ] || sleep 0.1
[ -n "$cause$signalled" ] || [ -z "$continued" ] || sleep 1
[ -n "$cause" ] || [ -z "$signalled" ] || cause=signal
dismiss "$sentinel"`;

/** Opens the descriptors that a job with capped logs writes to. */
const startCaps = (maxLogBytes: number) => `if mkfifo "$d/out.pipe" "$d/err.pipe"; then
  for log in out err; do ${capped(maxLogBytes, '<"$d/$log.pipe" >>"$d/$log"')} & caps="$caps $!"; done
  exec 7>"$d/out.pipe" 8>"$d/err.pipe"
else exec 7>>"$d/out" 8>>"$d/err"; fi`;

/** A process that is out of reach may hold a pipe open for ever. */
const AWAIT_CAPS = `for cap in $caps; do for try in 1 2 3; do kill -s 0 "$cap" && sleep 1; done; done`;

function startWarner(supervision: Supervision): string {
  const dueMs = warningDueMs(supervision);
  if (dueMs === undefined) return '';
  const script = `${DEFINE_WARN}
sleep ${seconds(dueMs)}
while kill -s 0 "$3"; do grep -q ^command "$1/stage" && warn "$2" "$3" && sent=yes && break; sleep 1; done
while [ -n "$sent" ] && kill -s 0 "$3"; do sleep 60; done`;
  return `detach sh -c ${quote(script)} sh "$d" ${quote(supervision.warning!.signal)} "$job" & warner=$!`;
}

export function shellSupervisor(supervision: Supervision, inBatch: boolean): string {
  const { limitMs, graceMs, maxLogBytes } = supervision;
  const naps = Math.max(1, Math.ceil(graceMs / 100));
  const withLimit = (text: (ms: number) => string) => (limitMs === undefined ? '' : text(limitMs));
  return `${DEFINE_DETACH}
${DEFINE_FAMILY}
job= code= cause= timer= warner= caps= sentinel= signalled= continued= woken= since= suspended=0

# A group is forgotten once it is empty, since its id may then be reused.
signal() {
  left=
  for group in $groups; do kill -s "$1" -- "-$group" && left="$left $group"; done
  [ -n "$left" ] && groups=$left || { [ -z "$code" ] && kill -s "$1" "$job"; }
}
empty() {
  groups=$(family $groups)
  signal "$1" || return 0
  signal CONT
  if sleep 0.01; then nap=${(graceMs / naps / SECOND_MS).toFixed(3)} naps=${naps}; else nap=1 naps=${seconds(graceMs)}; fi
  while [ "$naps" -gt 0 ]; do
    signal 0 || return 0
    sleep "$nap"
    naps=$((naps - 1))
  done
  groups=$(family $groups)
  signal KILL
}
halt() {
  [ -z "$cause$code" ] || return 0
  cause=$1
  dismiss "$warner"; warner=
  empty "$2"
  groups=$job
}
terminate() {
  signalled=yes
  if [ -n "$sentinel" ] && sleep 0.1 && ! kill -s 0 "$sentinel"; then halt signal 0; else halt signal TERM; fi
}
arm() { detach sh -c 'sleep $2 || sleep $3; kill -s ${LIMIT_SIGNAL} $1' sh $$ "$@" & timer=$!; }
dismiss() { [ -z "$1" ] || kill -s KILL -- "$1" "-$1"; }
disarm() { dismiss "$timer"; timer=; }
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

${inBatch ? START_SENTINEL : ''}
${maxLogBytes ? startCaps(maxLogBytes) : ''}
(umask "$mask"; detach $shell "$d/job" "$d") &
job=$! groups=$!
exec 7>&- 8>&-
${startWarner(supervision)}
on() { trap "woken=yes; $2" $1; }
on ${LIMIT_SIGNAL} 'halt limit TERM'
on ${STOP_SIGNAL} 'halt stopped TERM'
on 'TERM HUP' terminate
${inBatch ? 'on TSTP pause; on CONT resume' : ''}
for name in USR1 USR2; do on $name "kill -s $name $job"; done
${withLimit((ms) => `arm ${(ms / SECOND_MS).toFixed(3)} ${seconds(ms)}`)}
record_start "$began" $$ "$job" $timer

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
disarm
dismiss "$warner"
${inBatch ? AWAIT_LATE_TERM : ''}
empty TERM
${AWAIT_CAPS}
record_end "$began" "$kills" "$code" "$cause" "$continued" ''`;
}
