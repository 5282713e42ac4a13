/** What decides a command's work besides its words: the text of its scripts, and the variables that they name. */
import { hash } from 'node:crypto';
import { constants } from 'node:fs';
import { open, stat } from 'node:fs/promises';

/** A larger file is known by its size and its time of change. */
const LARGEST_READ = 256 * 1024;
/** The most files that one request looks at. */
const MOST_FILES = 1000;
/** These differ from one shell to the next, whatever the work. */
const OF_THE_SHELL =
  /^(_|PWD|OLDPWD|SHLVL|SHELL|HOME|USER|HOSTNAME|PATH|TERM|COLUMNS|LINES|DISPLAY|TMPDIR|TMUX|STY|(SSH|XDG|SLURM|GRIDLARK)_.*)$/;

export interface Surroundings {
  /** By path, a text that changes when the file does. */
  readonly editions: ReadonlyMap<string, string>;
  /** Each as `NAME=value`, in order. */
  readonly variables: readonly string[];
}

interface ScriptFile {
  readonly edition: string;
  readonly variables: readonly string[];
}

/** Finds the surroundings of one request's jobs, and reads each file once. */
export class SurroundingsReader {
  private readonly files = new Map<string, ScriptFile | undefined>();

  constructor(private readonly environment: Readonly<Record<string, string>>) {}

  unread(paths: readonly string[]): string[] {
    return paths.filter((path) => !this.files.has(path)).slice(0, MOST_FILES - this.files.size);
  }

  /** One at a time, so that a file system that hangs holds only one of Node's threads. */
  async read(paths: readonly string[]): Promise<void> {
    for (const path of paths) this.files.set(path, undefined);
    // A script that is missing or unreadable here may yet be found where the job runs.
    for (const path of paths) this.files.set(path, await this.load(path).catch(() => undefined));
  }

  /** @param texts the job's words, and its batch script. */
  of(paths: readonly string[], texts: readonly string[]): Surroundings {
    const editions = new Map<string, string>();
    const variables = texts.flatMap((text) => this.variablesIn(text));
    for (const path of paths) {
      const file = this.files.get(path);
      if (file) editions.set(path, file.edition);
      variables.push(...(file?.variables ?? []));
    }
    return { editions, variables: [...new Set(variables)].sort() };
  }

  private async load(path: string): Promise<ScriptFile | undefined> {
    const stats = await stat(path);
    if (!stats.isFile()) return undefined;
    if (stats.size > LARGEST_READ)
      return { edition: `${stats.size} ${stats.mtimeMs}`, variables: [] };
    // It may have been replaced by a pipe meanwhile.
    const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
    try {
      const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(stats.size) });
      const bytes = buffer.subarray(0, bytesRead);
      return { edition: hash('sha256', bytes), variables: this.variablesIn(bytes.toString()) };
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
