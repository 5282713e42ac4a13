/** Shell text for what a machine without Perl can do of a supervisor's work. */
import { WARNING_SIGNALS } from '../../model/signals.ts';
import { SECOND_MS } from '../../model/units.ts';
import { quote } from '../shell/shell-text.ts';
import { cutNotice, type Supervision } from './program.ts';

/** A program has this long to install its handler, or half of its limit if that is less. */
const SETTLE_MS = SECOND_MS;

/** Defines `family GROUP...`, which prints those process groups, and any in their sessions or below their processes. */
export const DEFINE_FAMILY = `family() {
  echo "$@"
  ps -A -o pid= -o ppid= -o pgid= -o sess= | awk -v known="$*" '
    BEGIN { count = split(known, ids); for (i = 1; i <= count; i++) group[ids[i]] = 1 }
    { parent[$1] = $2; pgid[$1] = $3; session[$1] = $4 }
    END { do { more = 0; for (p in parent) if (!(p in own) && (pgid[p] in group || session[p] in group || parent[p] in own)) {
      own[p] = more = 1; if (pgid[p] > 1 && !(pgid[p] in group)) { group[pgid[p]] = 1; print pgid[p] } } } while (more) }'
}`;

/** Defines `warn SIGNAL GROUP`, which signals those of a job's processes that have a handler, and fails if none has. */
export const DEFINE_WARN = `${DEFINE_FAMILY}
warn() {
  number=1; until [ "$(kill -l $number)" = "$1" ] || [ $number -gt 31 ]; do number=$((number + 1)); done
  among=" $(echo $(family "$2")) "
  ready=$(ps -A -o pid= -o pgid= -o etime= -o sigcatch= | sed -E 's/[0-9a-f]{8}([0-9a-f]{8})$/\\1/' | while read -r pid group age caught; do
    # One that was just forked is about to lose its parent's handlers.
    [ "$age" != 00:00 ] || continue
    case $among in *" $group "*) [ $((0x$caught >> (number - 1) & 1)) = 0 ] || echo "$pid" ;; esac
  done)
  [ -n "$ready" ] && kill -s "$1" $ready
}`;

/** How long after a job's start its warning is first tried. */
export function warningDueMs({ limitMs, warning }: Supervision): number | undefined {
  if (!warning || limitMs === undefined) return undefined;
  return Math.max(limitMs - warning.beforeMs, Math.min(SETTLE_MS, limitMs / 2));
}

/** Copies its input up to the cap, and reads the rest. No signal to the job ends it, since the job would then die of SIGPIPE. */
export const capped = (maxLogBytes: number, redirections: string) =>
  `{ trap '' ${WARNING_SIGNALS.join(' ')}; exec ${redirections}; $(command -v stdbuf && echo -o0) head -c ${maxLogBytes}; [ "$(head -c 1 | wc -c)" -eq 0 ] || printf %s ${quote(cutNotice(maxLogBytes))}; cat >/dev/null; }`;
