/** The scripts that speak to Slurm. */
import { randomBytes } from 'node:crypto';
import { SECOND_MS } from '../../model/units.ts';
import { LATE_RECORD_MS } from '../remote/attempt.ts';
import { overwrite, quote, quoteAll } from '../remote/shell-text.ts';
import { NODE_FORMAT } from './partitions.ts';
import { JOB_FORMAT } from './queue.ts';

/**
 * `slurm COMMAND...` leaves the command's words in `$said`, or prints why it failed. The account's own
 * defaults for these commands could hide jobs, or make them ask questions.
 */
const DEFINE_SLURM = `
unset $(env | sed -nE 's/^((SQUEUE|SINFO|SCANCEL|SCONTROL)_[A-Z_]*)=.*/\\1/p') SBATCH_WAIT SBATCH_ARRAY_INX
slurm() {
  said=$(timeout -k 2 25 "$@" 2>&1) && return
  echo "failure $? $(printf %s "\${said:-$1 timed out}" | tr '\\n' ' ')"
  return 1
}
tell() { printf '%s\\n' "$said" | LC_ALL=C sed -n "s/^$2/$1 /p"; }`;

/**
 * For the wrapper. Slurm signals a job's processes one by one, so a script may go on and exit 0 before
 * the wrapper is signalled. But the controller changes the job's state before any of that. If it does
 * not answer, the wrapper gives the signal a moment to arrive.
 */
export const WAS_ENDED = `id=\${SLURM_ARRAY_JOB_ID:+\${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID}
case $(timeout -k 1 2 squeue -h -t all -j "\${id:-$SLURM_JOB_ID}" -O State,PreemptTime) in
  COMPLETING* | CANCELLED* | PREEMPTED* | TIMEOUT* | NODE_FAIL* | RUNNING*[1-9]*) true ;;
  RUNNING*) [ -n "$signalled" ] ;;
  *) [ -n "$signalled" ] || sleep 1; [ -n "$signalled" ] ;;
esac`;

/** Lists our jobs; if `full`, everyone's, and the partitions and nodes. */
export function surveyScript(full: boolean, withConfig: boolean): string {
  // A job's name may hold a newline, and so imitate a line that lacked this.
  const mark = randomBytes(8).toString('hex');
  const whose = full ? '' : '--user="$(id -u)"';
  const steps = [
    `slurm squeue --noheader --all --states=all ${whose} -o '${mark}${JOB_FORMAT}' && tell job ${mark}`,
    full && `slurm sinfo --noheader --all -N -o '${NODE_FORMAT}' && tell node`,
    full && 'slurm scontrol --oneliner show partition && tell partition',
    withConfig && 'slurm scontrol show config && tell config',
  ];
  return `${DEFINE_SLURM}
export SLURM_TIME_FORMAT=%s SLURM_BITSTR_LEN=0
echo "uid $(id -u)"
echo "groups $(id -Gn 2>/dev/null)"
${steps.filter(Boolean).join(' &&\n')}`;
}

/** Only the next `squeue` confirms a cancel. A stray that has begun finds its claim taken, and leaves. */
export function cancelScript(ids: readonly string[], strays: readonly string[]): string {
  return [
    DEFINE_SLURM,
    ids.length > 0 ? `slurm scancel ${quoteAll(ids)}` : '',
    strays.length > 0 ? `slurm scancel --state=PENDING ${quoteAll(strays)}` : '',
    'true',
  ].join('\n');
}

/** Slurm forgets a job after some minutes, and a broker may restart. */
export const outcomeScript = (directory: string, outcome: string) =>
  `{ ${overwrite(`${directory}/outcome`, quote(outcome))}; } 2>/dev/null || :`;

/** `root` is the work directory. Each task's ticket is written first, so a later broker can find its job. */
export function submitScript(
  root: string,
  name: string,
  tasks: readonly { key: string; index: number }[],
  request: readonly string[],
): string {
  const indexes = tasks.map(({ index }) => index).join(',');
  const batch = [
    '#!/bin/sh',
    'case ${SLURM_ARRAY_TASK_ID:-0} in',
    ...tasks.map(({ key, index }) => `${index}) run=$1/${key}/run ;;`),
    'esac',
    // This node may not see the attempt's directory yet.
    `n=${LATE_RECORD_MS / SECOND_MS}`,
    'while [ -d "$1" ] && [ ! -e "$run" ] && [ $n -gt 0 ]; do sleep 1; n=$((n - 1)); done',
    'exec sh "$run"',
  ];
  const own = [`--job-name=${name}`, '--output=/dev/null', '--error=/dev/null', '--no-requeue'];
  if (indexes !== '0') own.push(`--array=${indexes}`);
  const file = `"$w/${tasks[0]!.key}/batch"`;
  return `${DEFINE_SLURM}
unset SLURM_ARRAY_TASK_ID
w=${root}
write() (umask 077
${tasks.map(({ key, index }) => `${overwrite(`"$w/${key}/ticket"`, `'${name} ${index}'`)} || exit`).join('\n')}
printf '%s\\n' ${quoteAll(batch)} >${file})
said=$(write 2>&1) || { printf 'unwritable %s\\n' "$said"; exit 0; }
slurm sbatch --chdir=/ --export=ALL ${quoteAll([...request, ...own])} ${file} "$w"
true`;
}

/** It comes with every limit's name, and says nothing of which. */
const ANY_POLICY = /Job violates accounting\/QOS policy \(.*?\)/;
/** Refusals for what the job asks. Any other would meet the next job too. */
const OF_THE_JOB =
  /node configuration|feature|constraint|time ?limit|wall ?time|memory|processors|(node|cpu|task) count|gres|gpu|Per(Job|Node)|QOSMin/i;

/** Reads a `failure` line. */
export function readFailure(line: string) {
  const [, status = '', said = ''] = /^(\d+) (.*)/.exec(line) ?? [];
  const words = said.replace(/\b\w+: error: /g, '').trim();
  if (status === '127')
    return {
      kind: 'silent',
      words: `${words}; set PATH in the site's env, such as /opt/slurm/bin:/usr/bin:/bin`,
    } as const;
  if (/(Max|Grp)Submit|temporarily unable|not available \(down|inactive or drain/i.test(words))
    return { kind: 'full', words } as const;
  const silent =
    !['1', '255'].includes(status) ||
    /timed out|unable to contact|connect|communication|zero bytes|standby|authentication|munge|temporarily/i.test(
      words,
    );
  if (silent) return { kind: 'silent', words } as const;
  if (/invalid job array/i.test(words)) return { kind: 'array', words } as const;
  const ofTheJob = OF_THE_JOB.test(words.replace(ANY_POLICY, '')) && !/MinutesLimit/.test(words);
  return { kind: ofTheJob ? 'refused' : 'site-fault', words } as const;
}
