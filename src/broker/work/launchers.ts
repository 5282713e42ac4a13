/** The programs that say little about a job, because what they are given decides what it does. */

export interface Launcher {
  /**
   * - `command`: a wrapper, which runs the rest of its arguments.
   * - `script`: an interpreter, which runs a file.
   * - `directory`: a tool that finds its work in the job's directory.
   * - `unknown`: any of its arguments may be what it runs.
   */
  readonly runs: 'command' | 'script' | 'directory' | 'unknown';
  /** The flags whose value is the next word. Those that take a number need not be listed. */
  readonly valued?: RegExp;
  /** The flags that are followed by code, by a shell's line, or by the name of a module. */
  readonly code?: RegExp;
  readonly line?: RegExp;
  readonly module?: RegExp;
  /** Whether an image is named before the command. */
  readonly hasImage?: boolean;
}

const anyOf = (words: string) => new RegExp(`^(?:${words.replaceAll(' ', '|')})$`);

const CONTAINER_FLAGS = anyOf('-B --bind --env -H --home');

/** By name, which may include a subcommand. */
const LAUNCHERS: Readonly<Record<string, Launcher>> = {
  'env,exec,time,nice,ionice,nohup,stdbuf,timeout': {
    runs: 'command',
    valued: anyOf('-u -f -o -s'),
  },
  'srun,mpirun,mpiexec': {
    runs: 'command',
    valued: anyOf('-[pAJoex] --(partition|gres|mpi) --?(host|hostfile|map-by|bind-to)'),
  },
  'uv run,poetry run,pipenv run,pixi run,conda run,mamba run,micromamba run': {
    runs: 'command',
    valued: anyOf('-[npe] --(name|prefix|with|python|extra)'),
    module: anyOf('-m'),
  },
  'apptainer exec,singularity exec': { runs: 'command', valued: CONTAINER_FLAGS, hasImage: true },
  'apptainer run,singularity run': { runs: 'script', valued: CONTAINER_FLAGS },
  'sh,bash,dash,zsh,ksh': {
    runs: 'script',
    valued: anyOf('-[a-z]*o'),
    line: anyOf('-[a-z]*c[a-z]*'),
  },
  'python,pypy': {
    runs: 'script',
    valued: anyOf('-[WX]'),
    code: anyOf('-[a-zA-Z]*c'),
    module: anyOf('-[a-zA-Z]*m'),
  },
  'Rscript,node,julia,perl,ruby': {
    runs: 'script',
    valued: anyOf('-[rIJL] --(require|import)'),
    code: anyOf('-[a-z]*[eE] --eval'),
  },
  java: { runs: 'script', valued: anyOf('-cp -classpath --class-path') },
  'make,ninja,npm,npx,cargo,go,mvn,gradle,snakemake,pytest,tox': { runs: 'directory' },
  'docker,podman,xargs,parallel,ssh,sudo,eval,source,.,awk,R,matlab,octave': { runs: 'unknown' },
};

const BY_NAME = new Map(
  Object.entries(LAUNCHERS).flatMap(([names, row]) =>
    names.split(',').map((name) => [name, row] as const),
  ),
);

/** The launcher that the words begin with, and how many words name it. A path and a version make no difference. */
export function launcherAt(words: readonly string[], index: number) {
  const word = words[index] ?? '';
  // A relative path names the user's own program, unless it leads into an environment.
  if (/^[^/].*\//.test(word) && !word.includes('bin/')) return undefined;
  const name = word.slice(word.lastIndexOf('/') + 1).replace(/(?<=[a-z])\d[\d.]{0,8}$/, '');
  const withSubcommand = BY_NAME.get(`${name} ${words[index + 1] ?? ''}`);
  const launcher = withSubcommand ?? BY_NAME.get(name);
  return launcher && { launcher, length: withSubcommand ? 2 : 1 };
}
