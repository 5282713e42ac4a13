/** What one task really runs. */
import type { JobRecord, Script } from '../store/records.ts';

/** A piece of a script that fits one argument: 128 KiB, at up to four bytes a character. */
const PIECE = /.{1,30000}/gsu;

/**
 * Takes: the files for output and errors, the job's Slurm id, the number of pieces, the script in
 * pieces, and the command. The script is unlinked before it runs, so nothing is left however it ends.
 */
const RUN_SCRIPT = `open() { mkdir -p -- "$(dirname -- "$1")" && : >"$1"; }
if [ -n "$2" ]; then open "$2" || exit; exec 2>>"$2"; fi
if [ -n "$1" ]; then open "$1" || exit; exec >>"$1"; fi
export SLURM_JOB_ID="\${SLURM_JOB_ID:-$3}" SLURM_SUBMIT_DIR="$PWD"
gridlark_pieces=$4; shift 4; gridlark_file=$(mktemp) || exit
while [ "$gridlark_pieces" -gt 0 ]; do printf %s "$1"; shift; gridlark_pieces=$((gridlark_pieces - 1)); done >"$gridlark_file"
exec 9<"$gridlark_file"; rm -f "$gridlark_file"; exec env "$@"`;

/** The command as its user would write it for this task. */
export function commandOf({
  command,
  argument,
}: Pick<JobRecord, 'command' | 'argument'>): string[] {
  if (argument === null) return [...command];
  return command.includes('{}')
    ? command.map((word) => (word === '{}' ? argument : word))
    : [...command, argument];
}

/** The command for a site. A batch script is passed inside it, so that every kind of site can run it. */
export function launchCommand(job: JobRecord, script: Script | null): string[] {
  const command = commandOf(job);
  if (!script) return command;
  const pieces = script.text.match(PIECE) ?? [];
  const [, program = '/bin/sh', option] = /^#![ \t]*(\S+)[ \t]*(.*\S)?/.exec(script.text) ?? [];
  const { stdout = '', stderr = '' } = outputFiles(job);
  return [
    ...['/bin/sh', '-c', RUN_SCRIPT, job.name, stdout, stderr, slurmId(job), String(pieces.length)],
    ...pieces,
    ...slurmVariables(job, script),
    ...[program, option ?? [], '/dev/fd/9', command.slice(1)].flat(),
  ];
}

/** Where a script sends its two streams, from the job's directory. With no file of their own, errors join the output. */
export function outputFiles(job: JobRecord): { stdout?: string; stderr?: string } {
  const { stdout, stderr = stdout } = job.redirect ?? {};
  return { stdout: stdout && fileName(stdout, job), stderr: stderr && fileName(stderr, job) };
}

function slurmId({ id }: JobRecord): string {
  return id.replace('.', '_');
}

/** The `SLURM_` variables of a script. They replace a real Slurm's, whose array indices are not the user's. */
function slurmVariables({ name, needs, submissionId, task }: JobRecord, { tasks = 1 }: Script) {
  return [
    `SLURM_JOB_NAME=${name}`,
    `SLURM_CPUS_PER_TASK=${Math.max(1, Math.floor(needs.cpus / tasks))}`,
    `SLURM_NTASKS=${tasks}`,
    ...(task === null ? [] : [`SLURM_ARRAY_JOB_ID=${submissionId}`, `SLURM_ARRAY_TASK_ID=${task}`]),
  ];
}

/** Fills in Slurm's pattern. A number between `%` and the letter pads with zeros. */
function fileName(pattern: string, job: JobRecord): string {
  const numbers: Readonly<Record<string, string>> = {
    A: String(job.submissionId),
    a: String(job.task ?? 0),
    j: slurmId(job),
    J: slurmId(job),
    n: '0',
    t: '0',
  };
  const words: Readonly<Record<string, string>> = {
    x: job.name,
    u: job.user,
    s: 'batch',
    N: 'node',
    '%': '%',
  };
  return pattern.replace(
    /%(\d?)(.)/g,
    (whole, width: string, letter: string) =>
      numbers[letter]?.padStart(Number(width), '0') ?? words[letter]?.replaceAll('/', '_') ?? whole,
  );
}
