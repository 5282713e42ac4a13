/** What decides a command's work besides its words: its scripts, the variables that they name, and the files that it names. */
import { hash } from 'node:crypto';
import { constants } from 'node:fs';
import { open, stat } from 'node:fs/promises';
import { isConfiguration } from './named-files.ts';

/** A larger script is known by its size and its time of change, and another file by its size. */
const LARGEST_READ = 256 * 1024;
/** The most scripts that one request looks at, and the most other files. */
const MOST_FILES = 1000;
/** These differ from one shell to the next, whatever the work. */
const OF_THE_SHELL =
  /^(_|PWD|OLDPWD|SHLVL|SHELL|HOME|USER|HOSTNAME|PATH|TERM|COLUMNS|LINES|DISPLAY|TMPDIR|TMUX|STY|(SSH|XDG|SLURM|GRIDLARK)_.*)$/;

const KINDS = ['named', 'scripts'] as const;
type Kind = (typeof KINDS)[number];

/** Where a submission's surroundings are to be found. */
export interface Sources {
  /** The full paths of its scripts, and of the other files that it may name. */
  readonly scripts: readonly string[];
  readonly named: readonly string[];
  /** Its words and its batch script, which may name variables. */
  readonly texts: readonly string[];
}

export interface Surroundings {
  /** By path, those that were found. */
  readonly files: ReadonlyMap<string, FoundFile>;
  /** Each as `NAME=value`, in order. */
  readonly variables: readonly string[];
}

interface FoundFile {
  readonly bytes: number;
  /** For a script or a configuration file, a text that changes when the file does. */
  readonly edition?: string;
  readonly variables?: readonly string[];
}

/** Finds the surroundings of one request's jobs, and reads each file once. */
export class SurroundingsReader {
  private readonly known = {
    named: new Map<string, FoundFile | undefined>(),
    scripts: new Map<string, FoundFile | undefined>(),
  };

  constructor(private readonly environment: Readonly<Record<string, string>>) {}

  /** Gives a promise only if some of the files have yet to be read. */
  read(sources: Sources): Promise<void> | undefined {
    const unread = KINDS.flatMap((kind) =>
      sources[kind]
        .filter((path) => !this.known[kind].has(path))
        .slice(0, MOST_FILES - this.known[kind].size)
        .map((path) => ({ kind, path })),
    );
    for (const { kind, path } of unread) this.known[kind].set(path, undefined);
    return unread.length > 0 ? this.loadAll(unread) : undefined;
  }

  of(sources: Sources): Surroundings {
    const files = new Map<string, FoundFile>();
    const variables = sources.texts.flatMap((text) => this.variablesIn(text));
    for (const kind of KINDS) {
      for (const path of sources[kind]) {
        const file = this.known[kind].get(path);
        if (file) files.set(path, file);
        variables.push(...(file?.variables ?? []));
      }
    }
    return { files, variables: [...new Set(variables)].sort() };
  }

  /** One at a time, so that a file system that hangs holds only one of Node's threads. */
  private async loadAll(files: readonly { kind: Kind; path: string }[]): Promise<void> {
    // A file that is missing or unreadable here may yet be found where the job runs.
    for (const { kind, path } of files)
      this.known[kind].set(path, await this.load(path, kind === 'scripts').catch(() => undefined));
  }

  private async load(path: string, isScript: boolean): Promise<FoundFile | undefined> {
    const stats = await stat(path);
    if (!stats.isFile()) return undefined;
    const bytes = stats.size;
    if (!isScript && (bytes > LARGEST_READ || !isConfiguration(path))) return { bytes };
    if (bytes > LARGEST_READ) return { bytes, edition: `${bytes} ${stats.mtimeMs}` };
    // It may have been replaced by a pipe meanwhile.
    const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
    try {
      const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(bytes) });
      const text = buffer.subarray(0, bytesRead);
      const variables = isScript ? this.variablesIn(text.toString()) : [];
      return { bytes, edition: hash('sha256', text), variables };
    } finally {
      await file.close();
    }
  }

  private variablesIn(text: string): string[] {
    return [...new Set(text.match(/\w+/g))]
      .filter((name) => Object.hasOwn(this.environment, name) && !OF_THE_SHELL.test(name))
      .map((name) => `${name}=${this.environment[name]}`);
  }
}
