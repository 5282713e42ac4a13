/** The options of `sbatch` 24.11, and how a list of arguments is split into them. */
import { badInput } from '../model/errors.ts';

/** By long name. An option that was given no value is `true`. */
export type SbatchOptions = Readonly<Record<string, string | true>>;

/**
 * Each option under what Gridlark does with it. After a name, `=` means that it takes a value, and `?` that it
 * may. Then comes its letter.
 */
const TABLE = {
  /** Gridlark honours it at every site, and does not pass it on. */
  own: `account=A array=a chdir=D cluster= clusters=M deadline= dependency=d error=e export= export-file=
    get-user-env? hold/H ignore-pbs input=i job-name=J kill-on-invalid-dep= no-requeue open-mode= output=o parsable
    partition=p qos=q quiet/Q requeue signal= time=t verbose/v wait/W`,
  /** It says what the job holds. Gridlark honours it at every site, and passes it to Slurm. */
  resource: `constraint=C core-spec=S cpus-per-gpu= cpus-per-task=c exclusive? gpus=G gpus-per-node=
    gpus-per-socket= gpus-per-task= gres= mem= mem-per-cpu= mem-per-gpu= mincpus= nodes=N ntasks=n ntasks-per-gpu=
    ntasks-per-node= ntasks-per-tres= overcommit/O tasks-per-node= thread-spec= tres-per-task=`,
  /** It is passed to Slurm, and the job can do without it elsewhere. */
  advice: `acctg-freq= batch= cluster-constraint= comment= context= contiguous cores-per-socket= cpu-freq=
    delay-boot= distribution=m exclude=x extra= extra-node-info=B gpu-bind= gpu-freq= gres-flags= hint= mail-type=
    mail-user= mcs-label= mem-bind= network= nice? no-kill?k ntasks-per-core= ntasks-per-socket= oom-kill-step?
    oversubscribe/s prefer= priority= profile= propagate? reboot resv-ports? segment= sockets-per-node= spread-job
    stepmgr switches= threads-per-core= time-min= tmp= tres-bind= use-min-nodes wait-all-nodes= wckey=`,
  /** It is passed to Slurm, and the job can run nowhere else. So is any option that is not listed, such as a plugin's. */
  slurmOnly:
    'bb= bbf= begin=b container= container-id= licenses=L nodefile=F nodelist=w reservation=',
  refused: 'autocomplete= gid= help/h test-only uid= usage version/V wrap=',
};

export type Role = keyof typeof TABLE;

const KNOWN = Object.entries(TABLE).flatMap(([role, list]) =>
  list.split(/\s+/).map((entry) => {
    const [, name = '', takes, letter] = /^([\w-]+)([=?/]?)(.?)$/.exec(entry)!;
    return { name, takes, letter, role: role as Role };
  }),
);
const BY_NAME = new Map(KNOWN.map((option) => [option.name, option]));

const ALIASES = new Map([
  ['cluster', 'clusters'],
  ['ntasks-per-tres', 'ntasks-per-gpu'],
  ['tasks-per-node', 'ntasks-per-node'],
]);

export function roleOf(name: string): Role {
  return BY_NAME.get(name)?.role ?? 'slurmOnly';
}

export function isKnown(name: string): boolean {
  return BY_NAME.has(name);
}

/** One mention of an option. */
export interface Mention {
  readonly name: string;
  readonly value: string | true;
  /** As it was written. */
  readonly text: string;
}

/** Takes the first argument off the list, and its value too if that stands apart. `-Os` is two options. */
export function takeOptions(words: string[]): Mention[] {
  const word = words.shift()!;
  const mention = (option: (typeof KNOWN)[number], attached: string | undefined): Mention => {
    const name = ALIASES.get(option.name) ?? option.name;
    if (option.takes !== '=' || attached !== undefined)
      return { name, value: attached ?? true, text: word };
    const value = words.shift();
    if (value === undefined) throw badInput(`${word}: it needs a value`);
    return { name, value, text: `${word} ${value}` };
  };

  const [, start, attached] = /^--([a-z][\w-]*)(?:=(.*))?$/is.exec(word) ?? [];
  if (start) {
    const option = optionStarting(start);
    if (option && attached !== undefined && !/[=?]/.test(option.takes ?? ''))
      throw badInput(`${word}: --${option.name} takes no value`);
    if (option) return [mention(option, attached)];
    const hasValue = attached === undefined && /^[^-]/.test(words[0] ?? '-');
    return [mention({ name: start, takes: hasValue ? '=' : '?' } as (typeof KNOWN)[0], attached)];
  }
  if (!/^-[^-]/.test(word)) throw badInput(`"${word}" is not an option of sbatch`);
  const mentions: Mention[] = [];
  for (let rest = word.slice(1); rest;) {
    const option = KNOWN.find(({ letter }) => letter === rest[0]);
    if (!option) throw badInput(`-${rest[0]!} is not an option of sbatch`);
    const isSwitch = option.takes === '/';
    mentions.push(mention(option, isSwitch ? undefined : rest.slice(1) || undefined));
    rest = isSwitch ? rest.slice(1) : '';
  }
  return mentions;
}

/** The option that an argument begins with, or else the argument itself. It refuses nothing. */
export function longNameOf(word: string): string {
  const [, start, letter] = /^--([^=]+)|^-(.)/.exec(word) ?? [];
  const [only, other] = start
    ? optionsStarting(start)
    : KNOWN.filter((each) => each.letter === letter);
  return only && !other ? (ALIASES.get(only.name) ?? only.name) : (start ?? word);
}

function optionsStarting(start: string) {
  const exact = BY_NAME.get(start);
  return exact ? [exact] : KNOWN.filter(({ name }) => name.startsWith(start));
}

/** A name may be cut short, as long as only one begins so. */
function optionStarting(start: string) {
  const candidates = optionsStarting(start);
  if (candidates.length <= 1) return candidates[0];
  const names = candidates.map(({ name }) => `--${name}`);
  throw badInput(`--${start} could be ${names.join(' or ')}; write more of it`);
}

/** As in Slurm, the last mention counts. */
export function optionsOf(mentions: readonly Mention[]): SbatchOptions {
  return Object.fromEntries(mentions.map(({ name, value }) => [name, value]));
}

export function parseArguments(args: readonly string[]): Mention[] {
  const mentions: Mention[] = [];
  for (const words = [...args]; words.length > 0;) mentions.push(...takeOptions(words));
  return mentions;
}

export function argumentsOf(options: SbatchOptions): string[] {
  return Object.entries(options).map(([name, value]) =>
    value === true ? `--${name}` : `--${name}=${value}`,
  );
}

/** An option's value, if it was given one. */
export function valueOf(options: SbatchOptions, name: string): string | undefined {
  const value = options[name];
  return typeof value === 'string' && value !== '' ? value : undefined;
}

export function without(options: SbatchOptions, ...names: string[]): SbatchOptions {
  return Object.fromEntries(Object.entries(options).filter(([name]) => !names.includes(name)));
}

/** The options that a variable can set. Each is `SBATCH_` and the name in capitals, unless it is given here. */
const FROM_VARIABLES =
  `account acctg-freq array:ARRAY_INX batch bb:BURST_BUFFER cluster-constraint clusters constraint
  container container-id core-spec cpu-freq:CPU_FREQ_REQ cpus-per-gpu delay-boot distribution error exclusive export
  get-user-env gpu-bind gpu-freq gpus gpus-per-node gpus-per-socket gpus-per-task gres gres-flags hint ignore-pbs input
  job-name mem:MEM_PER_NODE mem-bind mem-per-cpu mem-per-gpu network no-kill no-requeue open-mode output overcommit
  partition profile qos requeue reservation signal spread-job switches:REQ_SWITCH thread-spec threads-per-core
  time:TIMELIMIT tres-bind tres-per-task use-min-nodes wait-all-nodes wckey`.split(/\s+/);

/** What the submitter's `SBATCH_` variables ask for. They override a script's lines. */
export function mentionsInVariables(
  environment: Readonly<Record<string, string | undefined>>,
): Mention[] {
  return FROM_VARIABLES.flatMap((entry) => {
    const [name = '', suffix = name.toUpperCase().replaceAll('-', '_')] = entry.split(':');
    const value = environment[`SBATCH_${suffix}`];
    if (value === undefined) return [];
    const text = `SBATCH_${suffix}=${value}`;
    const { takes } = BY_NAME.get(name)!;
    if (takes === '=' || takes === '?')
      return { name, value: value || takes === '=' ? value : true, text };
    return /^(yes|0*[1-9]\d*|)$/i.test(value) ? { name, value: true, text } : [];
  });
}
