/**
 * The command that runs a batch script. The script travels inside it, so every kind of site can run it, a
 * partner of any release too. A shell prepares what Slurm would, and then becomes the script.
 */
import { normalize } from 'node:path';
import { read } from '../../sbatch/allocation.ts';
import { filledIn, type FileName } from '../../sbatch/file-names.ts';
import { valueOf } from '../../sbatch/options.ts';
import { parseWarning } from '../../sbatch/values.ts';
import { DEFINE_DETACH, isShellName, quote, quoteAll } from '../../sites/shell/shell-text.ts';
import { capped } from '../../sites/supervisor/without-perl.ts';
import { commandOf } from '../attempts/command.ts';
import type { Environment } from '../store/records.ts';
import { OF_THE_ACCOUNT, setSlurmVariables } from './environment.ts';
import type { ScriptRun } from './script-run.ts';
import { installStandIns, standInFiles } from './stand-ins.ts';
import {
  appends,
  carriedStreams,
  isAmongOutputs,
  nameFrom,
  streamNames,
  STREAMS,
} from './streams.ts';

/** A piece of a file that fits one argument: 128 KiB, at up to four bytes a character. */
const PIECE = /.{1,30000}/gsu;
/** A warning that is due at once waits this long, so that the script can set its trap. */
const SOONEST_WARNING_SECONDS = 5;

/** @param environment is what the site is told to give the command. */
export function scriptCommand(run: ScriptRun, environment: Environment): string[] {
  const { job, script, exports } = run;
  const [, program = '/bin/sh', option] = /^#![ \t]*(\S+)[ \t]*(.*\S)?/.exec(script.text) ?? [];
  const files = Object.entries({ slurm_script: script.text, ...standInFiles(run) });
  const pieces: string[] = [];
  const writes = files.map(([name, text]) => {
    const words = (text.match(PIECE) ?? []).map((piece) => `"\${${pieces.push(piece)}}"`);
    return `printf %s '' ${words.join(' ')} >"$gridlark_directory/${name}" || exit`;
  });

  // A shell may drop a name that it cannot hold, as dash drops exported functions.
  const odd = Object.entries(environment).filter(([name]) => !isShellName(name));
  const words = [
    ...(odd.length > 0 ? ['/usr/bin/env', '--', ...odd.map((pair) => pair.join('='))] : []),
    program,
  ];
  const steps = [
    // The job's PATH may lack the commands that are used here.
    'gridlark_path=$PATH PATH=$PATH:/usr/bin:/bin',
    '[ -z "$GRIDLARK_SCRIPT_DIR" ] || mkdir -p "$GRIDLARK_SCRIPT_DIR"',
    'gridlark_directory=$(mktemp -d "${GRIDLARK_SCRIPT_DIR:-${TMPDIR:-/tmp}}/script.XXXXXX") || exit',
    'gridlark_N=$(uname -n) gridlark_u=$(id -un) gridlark_id=$GRIDLARK_SLURM_ID',
    'gridlark_N=${gridlark_N%%.*}; unset GRIDLARK_SCRIPT_DIR GRIDLARK_SLURM_ID',
    exports.all || exports.login
      ? ''
      : `unset ${OF_THE_ACCOUNT.filter((name) => !(name in environment)).join(' ')}`,
    setSlurmVariables(run),
    startWatcher(run),
    ...writes,
    `shift ${pieces.length}; chmod u+x "$gridlark_directory/slurm_script"`,
    installStandIns(run),
    openStreams(run),
    recordFacts(run),
    'export PATH="$gridlark_path"',
    `exec ${quoteAll([...words, ...(option ? [option] : [])])} "$gridlark_directory/slurm_script" "$@"`,
  ];
  // Bash passes on the functions that a site's setup or login exports, and with -p does not use them itself.
  const bash = [program, option].find((word) => /^(\S*\/)?bash$/.test(word ?? ''));
  return [
    ...(bash ? [bash, '-p'] : ['/bin/sh']),
    ...['-c', steps.join('\n'), 'gridlark', ...pieces, ...commandOf(job).slice(1)],
  ];
}

/**
 * A process outside the job's group, which sends the warning of `#SBATCH --signal`, and removes the script after it.
 * The TERM that ends the job only cuts its sleep short. The site sends a warning that the job's own options ask for.
 */
function startWatcher({ job, options, atSlurm }: ScriptRun): string {
  const warning = job.needs.signal ? undefined : read(options, 'signal', parseWarning);
  const send = warning?.toScript
    ? `kill -${warning.signal} "$1"`
    : `${atSlurm ? 'scancel' : '"$2/scancel"'} --signal=${warning?.signal ?? ''} "$3"`;
  const warn = `[ -z "$4" ] || [ "$(date +%s)" -lt "$4" ] || { ${send}; set -- "$1" "$2"; }`;
  const sleep = '(trap - TERM; exec sleep $nap) || nap=0.1';
  const watch = `trap '' TERM; nap=1; { while kill -0 "$1"; do ${warning ? `${warn}; ` : ''}${sleep}; done; rm -rf "$2"; } &`;
  const due = `\${SLURM_JOB_END_TIME:+$((SLURM_JOB_END_TIME - ${warning?.seconds ?? 0}))}`;
  return `gridlark_due=${due} gridlark_soonest=$(($(date +%s) + ${SOONEST_WARNING_SECONDS}))
[ "\${gridlark_due:-$gridlark_soonest}" -ge "$gridlark_soonest" ] || gridlark_due=$gridlark_soonest
(${DEFINE_DETACH}
cd / && detach /bin/sh -c ${quote(watch)} gridlark $$ "$gridlark_directory" "\${gridlark_id:-$SLURM_JOB_ID}" "$gridlark_due"
) </dev/null >/dev/null 2>&1`;
}

function openStreams({ job, attempt, options, maxLogBytes }: ScriptRun): string {
  const names = streamNames(job);
  const carried = carriedStreams(job, attempt);
  const opens = STREAMS.map((stream, index) => {
    const name = names[stream];
    if (!name) return index === 1 && names.stdout ? 'exec 2>&1' : '';
    const prepare = `gridlark_file=${shellText(name)}; mkdir -p -- "$(dirname -- "$gridlark_file")"`;
    const own = carried.find((each) => each.stream === stream);
    if (!own)
      return `${prepare} && true ${appends(job, attempt) ? '>>' : '>'}"$gridlark_file" && exec ${index + 1}>>"$gridlark_file" || exit
${maxLogBytes ? capStream(index + 1, maxLogBytes) : ''}`;
    // The script may look for its file. A link among the declared outputs would come back in the file's place.
    const path = normalize(filledIn(name, own.known));
    const isDeclared = isAmongOutputs(job, path);
    // A log that is capped is a pipe, and its file is in the attempt's directory.
    const link = `for gridlark_log in "$(readlink /proc/$$/fd/${index + 1})" "\${gridlark_directory%/*}/${stream.slice(3)}"; do
[ -f "$gridlark_log" ] && [ -O "$gridlark_log" ] && ln -sf -- "$gridlark_log" "$gridlark_file" 2>/dev/null && break; done`;
    return isDeclared ? prepare : `${prepare}; ${link}`;
  });
  const input = valueOf(options, 'input');
  return [...opens, input ? `exec <${shellText(nameFrom(input, job))} || exit` : ''].join('\n');
}

/** A script's own output file is its log, and does not pass through the site's supervisor. */
function capStream(descriptor: number, maxLogBytes: number): string {
  const pipe = `"$gridlark_directory/pipe.${descriptor}"`;
  const copy = capped(maxLogBytes, `<${pipe} >>"$gridlark_file" 2>/dev/null`);
  return `if mkfifo ${pipe} 2>/dev/null; then (${copy} &); exec ${descriptor}>${pipe}; fi`;
}

/** What the stand-ins say of the job, and cannot learn from its variables. */
function recordFacts({ job, options }: ScriptRun): string {
  const input = valueOf(options, 'input');
  const { stdout, stderr = stdout } = streamNames(job);
  const whole = (name: FileName | undefined, directory = '"$PWD"') => {
    const [first] = name ?? [];
    const isWhole = typeof first === 'string' && first.startsWith('/');
    return name ? `${isWhole ? '' : `${directory}/`}${shellText(name)}` : '/dev/null';
  };
  const facts = {
    pid: '$$',
    'slurm-id': '"${gridlark_id:-$SLURM_JOB_ID}"',
    Command: whole([normalize(job.command[0]!)], '"$SLURM_SUBMIT_DIR"'),
    WorkDir: '"$PWD"',
    StdErr: whole(stderr),
    StdIn: whole(input ? nameFrom(input, job) : undefined),
    StdOut: whole(stdout),
  };
  const words = Object.entries(facts).map((fact) => fact.join('='));
  return `printf '%s\\0' ${words.join(' ')} >"$gridlark_directory/facts"`;
}

/** The name as one word, in which the shell fills in what only the site knows. */
function shellText(name: FileName): string {
  const words = name.map((part) => {
    if (typeof part === 'string') return quote(part);
    return part.letter === 'j'
      ? `"$(printf %0${part.width || 1}d "$SLURM_JOB_ID")"`
      : `"$gridlark_${part.letter}"`;
  });
  return words.join('');
}
