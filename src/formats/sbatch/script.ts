/** What a Slurm batch script asks for. */
import { parseArray } from '../../model/array.ts';
import { at, badInput } from '../../model/errors.ts';
import { MINUTE_MS, parseDuration, parseInteger, parseSize } from '../../model/units.ts';
import { requireCleanText } from '../text.ts';
import { directivesOf, type Directive } from './directives.ts';

interface BatchScript {
  readonly name?: string;
  /** Of the whole job, as are its memory and GPUs. */
  readonly cpus?: number;
  readonly tasks?: number;
  readonly nodes?: number;
  readonly memoryBytes?: number;
  readonly gpus?: number;
  readonly limitMs?: number;
  readonly array?: string;
  readonly after?: string[];
  readonly requeue?: boolean;
  readonly directory?: string;
  /** Slurm's patterns, such as `%x-%j.out`. */
  readonly stdout?: string;
  readonly stderr?: string;
  /** One for each line that is not honoured as written, and for each variable that is not set. */
  readonly warnings: readonly string[];
}

type Warn = (problem: string) => void;

const ADVICE: Readonly<Record<string, string>> = {
  partition: 'Gridlark chooses the pool; --site and --features narrow its choice',
  constraint: 'ask for --features',
  account: 'set it for the site in the grid file',
  qos: 'set it for the site in the grid file',
  deadline: 'pass it to "gridlark submit"',
};
const ADVISED_SHORT: Readonly<Record<string, string>> = {
  '-p': 'partition',
  '-C': 'constraint',
  '-A': 'account',
  '-q': 'qos',
};

const SET_VARIABLES = [
  'SLURM_JOB_ID',
  'SLURM_JOB_NAME',
  'SLURM_SUBMIT_DIR',
  'SLURM_CPUS_PER_TASK',
  'SLURM_NTASKS',
  'SLURM_ARRAY_JOB_ID',
  'SLURM_ARRAY_TASK_ID',
];

/** @param cpusFlag CPUs asked for on the command line, which memory for each CPU must follow. */
export function parseBatchScript(text: string, cpusFlag?: number): BatchScript {
  requireCleanText(text);
  if (text.trim() === '') throw badInput('the script is empty');
  const options = new Options(directivesOf(text));
  const nodes = options.take('nodes', (value) => count(value.replace(/-\d+$/, '')));
  const perNode = options.take('ntasks-per-node', count);
  const tasks = options.take('ntasks', count) ?? (perNode ? perNode * (nodes ?? 1) : nodes);
  const perTask = options.take('cpus-per-task', count);
  const cpus = cpusFlag ?? (tasks || perTask ? (tasks ?? 1) * (perTask ?? 1) : undefined);
  const total = (
    amounts: Readonly<Record<string, number>>,
    parse: (value: string, warn: Warn) => number | undefined,
  ) =>
    Object.entries(amounts)
      .map(([name, times]) =>
        options.take(name, (value, warn) => (parse(value, warn) ?? 0) * times),
      )
      .find(Boolean);
  const gres = total({ gres: nodes ?? 1 }, gpusInGres);
  const gpus =
    total({ gpus: 1, 'gpus-per-node': nodes ?? 1, 'gpus-per-task': tasks ?? 1 }, gpuCount) ?? gres;
  const requeue = options.has('requeue');
  return {
    name: options.take('job-name', String),
    cpus,
    tasks,
    nodes,
    gpus,
    memoryBytes: total(
      { mem: nodes ?? 1, 'mem-per-cpu': cpus ?? 1, 'mem-per-gpu': gpus ?? 0 },
      memory,
    ),
    limitMs: options.take('time', limit),
    array: options.take('array', (value) => (parseArray(value), value)),
    after: options.take('dependency', dependencies),
    requeue: options.has('no-requeue') ? false : requeue || undefined,
    directory: options.take('chdir', String),
    stdout: options.take('output', String),
    stderr: options.take('error', String),
    warnings: [...options.warnings(), ...unsetVariables(text)],
  };
}

/** An empty variable can do harm, as in `rm -r $SLURM_TMPDIR/*`. One that is given a default is safe. */
function unsetVariables(text: string): string[] {
  const code = text.replace(/^[ \t]*#.*/gm, '');
  const namesIn = (pattern: RegExp) => Array.from(code.matchAll(pattern), ([, name]) => name!);
  const set = new Set([...SET_VARIABLES, ...namesIn(/\b(SLURM_\w+)=/g)]);
  const unset = new Set(
    namesIn(/\$\{?(SLURM_\w+)\b(?!:?[-=+?][^}\n]*\})/g).filter((name) => !set.has(name)),
  );
  return [...unset].map((name) => `$${name} is not set by Gridlark, so it may be empty`);
}

/** Whatever is not taken is warned of. */
class Options {
  private readonly taken = new Set<string>();
  private readonly notes = new Map<Directive, string>();

  constructor(private readonly directives: readonly Directive[]) {}

  has(name: string): boolean {
    this.taken.add(name);
    return this.directives.some((directive) => directive.name === name);
  }

  /** As in Slurm, the last mention counts. */
  take<T>(name: string, parse: (value: string, warn: Warn) => T): T | undefined {
    this.taken.add(name);
    const directive = this.directives.findLast((candidate) => candidate.name === name);
    if (!directive) return undefined;
    const { line, text, value } = directive;
    return at(`line ${line}: ${text}`, () => {
      if (!value) throw badInput('it needs a value');
      return parse(value, (problem) => this.notes.set(directive, `: ${problem}`));
    });
  }

  warnings(): string[] {
    return this.directives.flatMap((directive) => {
      const note = this.taken.has(directive.name)
        ? this.notes.get(directive)
        : whyIgnored(directive);
      return note === undefined ? [] : `line ${directive.line}: ${directive.text}${note}`;
    });
  }
}

function whyIgnored({ name, late }: Directive): string {
  if (late) return ' is ignored, as Slurm ignores what follows the first command';
  const key = Object.hasOwn(ADVISED_SHORT, name) ? ADVISED_SHORT[name]! : name;
  return Object.hasOwn(ADVICE, key) ? ` is ignored; ${ADVICE[key]!}` : ' is ignored';
}

function count(text: string): number {
  const value = parseInteger(text);
  if (value < 1) throw badInput('it must be more than 0');
  return value;
}

/** A plain number is megabytes. */
function memory(text: string, warn: Warn): number {
  const bytes = parseSize(/\d$/.test(text) ? `${text}M` : text);
  if (bytes === 0) warn("a node's whole memory cannot be asked for, so none is held");
  return bytes;
}

/** A plain number is minutes, and one colon parts minutes from seconds. */
function limit(text: string): number | undefined {
  if (/^(0+|-1|unlimited|infinite)$/i.test(text)) return undefined;
  const [, minutes, seconds = '0'] = /^(\d+)(?::(\d+))?$/.exec(text) ?? [];
  if (minutes === undefined) return parseDuration(text) || undefined;
  return Number(minutes) * MINUTE_MS + parseDuration(seconds) || undefined;
}

/** `2`, or `a100:2`. */
function gpuCount(text: string, warn: Warn): number {
  const parts = text.split(':');
  const amount = /^\d+$/.test(parts.at(-1)!) ? Number(parts.pop()) : 1;
  if (parts.length > 0) warn('the type of GPU is ignored; ask for --features');
  return amount;
}

function gpusInGres(text: string, warn: Warn): number {
  return text.split(',').reduce((sum, resource) => {
    const [isGpu, rest = '1'] = /^(?:gres[:/])?gpu(?::(.+))?$/.exec(resource) ?? [];
    if (isGpu) return sum + gpuCount(rest, warn);
    warn(`${resource} is ignored`);
    return sum;
  }, 0);
}

/** Gridlark knows only `afterok`. A kind that is weaker keeps at least the order. */
function dependencies(text: string, warn: Warn): string[] {
  return text.split(/[,?]/).flatMap((condition) => {
    const [kind = '', ...ids] = /^\d/.test(condition)
      ? ['afterany', condition]
      : condition.split(':');
    if (!['afterok', 'afterany', 'aftercorr', 'after'].includes(kind)) {
      warn(`${kind} is ignored, so the job does not wait for that`);
      return [];
    }
    if (kind !== 'afterok' || text.includes('?'))
      warn('it is read as afterok, so all those jobs must complete first');
    if (ids.length === 0) throw badInput(`name the jobs, as in ${kind}:12`);
    return ids.map((id) => {
      if (!/^\d+([_.]\d+)?(\+\d+)?$/.test(id)) throw badInput(`"${id}" is not a job's id`);
      return id.replace(/\+\d+$/, '').replace('_', '.');
    });
  });
}
