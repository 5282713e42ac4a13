/** The scripts that speak to Slurm. */
import { randomBytes } from 'node:crypto';
import { quoteAll } from '../remote/shell-text.ts';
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
    ...tasks.map(({ key, index }) => `${index}) exec sh "$1/${key}/run" ;;`),
    'esac',
  ];
  const own = [`--job-name=${name}`, '--output=/dev/null', '--error=/dev/null', '--no-requeue'];
  if (indexes !== '0') own.push(`--array=${indexes}`);
  const file = `"$w/${tasks[0]!.key}/batch"`;
  return `${DEFINE_SLURM}
unset SLURM_ARRAY_TASK_ID
w=${root}
(set -e; umask 077
${tasks.map(({ key, index }) => `echo ${name} ${index} >"$w/${key}/ticket"`).join('\n')}
printf '%s\\n' ${quoteAll(batch)} >${file})
slurm sbatch --chdir=/ --export=ALL ${quoteAll([...request, ...own])} ${file} "$w"
true`;
}

/** Reads a `failure` line. */
export function readFailure(line: string) {
  const [, status = '', said = ''] = /^(\d+) (.*)/.exec(line) ?? [];
  const words = said.replace(/\b\w+: error: /g, '').trim();
  if (status === '127')
    return {
      kind: 'silent',
      words: `${words}; set PATH in the site's env, such as /opt/slurm/bin:/usr/bin:/bin`,
    } as const;
  if (/MaxSubmit|temporarily unable|not available \(down|inactive or drain/i.test(words))
    return { kind: 'full', words } as const;
  const silent =
    !['1', '255'].includes(status) ||
    /timed out|unable to contact|connect|communication|zero bytes|standby|authentication|munge|temporarily/i.test(
      words,
    );
  return { kind: silent ? 'silent' : 'refused', words } as const;
}
