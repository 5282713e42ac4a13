import { open } from 'node:fs/promises';
import { GridlarkError, messageOf, systemCode } from '../../model/errors.ts';
import { tidyPath, withMissingOutputs, withUndeliveredOutputs } from '../files/carrying.ts';
import { packInputs } from '../files/pack.ts';
import { unpackOutputs } from '../files/unpack.ts';
import type { EndReport } from '../site.ts';
import type { Attempt } from './attempt.ts';
import { quoteAll } from './shell-text.ts';
import { ScriptError, type Shell } from './shell.ts';
import type { Workdir } from './workdir.ts';

/** Two lanes of this many, and the watch, stay under sshd's ten sessions a connection. */
const SESSIONS_A_LANE = 3;
/** GNU tar would read backslashes in names as escapes, and Apple's would add files of its own. */
const TAR = 'TAR_OPTIONS=--no-unquote COPYFILE_DISABLE=1 tar';

export const LOGS = ['out', 'err'];

class Lane {
  private free = SESSIONS_A_LANE;
  private readonly waiting: (() => void)[] = [];

  async run<T>(task: () => Promise<T>): Promise<T> {
    if (this.free > 0) this.free--;
    else await new Promise<void>((resolve) => this.waiting.push(resolve));
    try {
      return await task();
    } finally {
      const next = this.waiting.shift();
      if (next) next();
      else this.free++;
    }
  }
}

/** Moves inputs, outputs and logs. Each method rejects only where another try may do better. */
export class Transfers {
  private readonly fileLane = new Lane();
  private readonly logLane = new Lane();
  private readonly lastFetch = new WeakMap<Attempt, Promise<unknown>>();

  constructor(
    private readonly shell: Shell,
    private readonly workdir: Workdir,
  ) {}

  /** Resolves with the attempt's end, if its inputs cannot be sent. */
  async upload({ key, launch, transfers }: Attempt): Promise<EndReport | undefined> {
    const script = `n=${this.workdir.draft(key)}
(umask 077; mkdir -p "$n") && mkdir -p "$n/work" && cd "$n/work" && ${TAR} -xf -`;
    try {
      await this.fileLane.run(async () => {
        const input = await packInputs(launch.files?.inputs ?? []);
        await this.shell.run(script, { input, signal: transfers.signal });
      });
      return undefined;
    } catch (error) {
      return { how: 'failed', detail: lastingCause(error, 'its inputs could not be unpacked') };
    }
  }

  /** Brings back the outputs of a job that has ended, and says how it ended in the light of them. */
  async download({ key, launch, transfers }: Attempt, report: EndReport): Promise<EndReport> {
    const outputs = launch.files?.outputs ?? [];
    if (outputs.length === 0) return report;
    // A broken link or a pipe among the outputs would cost the job all the rest.
    const script = `cd ${this.workdir.path(key)}/work || exit
find . ! -type f ! -type d ! -exec test -f {} -o -d {} \\; -exec rm -f {} + 2>/dev/null
set --
for path in ${quoteAll(outputs.map(tidyPath))}; do [ ! -e "./$path" ] || set -- "$@" "./$path"; done
if [ $# = 0 ]; then dd if=/dev/zero count=2; else ${TAR} -chf - "$@"; fi`;
    const { signal } = transfers;
    try {
      const missing = await this.fileLane.run(() =>
        unpackOutputs(this.shell.stream(script, { signal }), launch.directory, outputs, launch.tag),
      );
      return withMissingOutputs(report, missing);
    } catch (error) {
      if (signal.aborted) return report;
      return withUndeliveredOutputs(report, lastingCause(error, 'its outputs could not be packed'));
    }
  }

  /** Adds to our copies what they lack of the `filled` logs. Fetches for one attempt take turns. */
  fetchLogs(attempt: Attempt, filled: readonly string[]): Promise<void> {
    const previous = this.lastFetch.get(attempt);
    const { key, launch, recovered } = attempt;
    const fetch = async () => {
      for (const log of LOGS) {
        const source = `${this.workdir.path(key)}/${log}`;
        const path = log === 'out' ? launch.stdoutPath : launch.stderrPath;
        const copy = await open(path, previous || recovered ? 'a' : 'w', 0o600);
        try {
          if (!filled.includes(log)) continue;
          const { size } = await copy.stat();
          const script = `[ ! -e ${source} ] || tail -c +${size + 1} ${source}`;
          for await (const chunk of this.shell.stream(script)) await copy.appendFile(chunk);
        } finally {
          await copy.close();
        }
      }
    };
    const fetched = Promise.resolve(previous)
      .then(() => this.logLane.run(fetch))
      .catch((error: unknown) => {
        // A log that cannot be read there, or written here, must not keep a job from ending.
        if (!(error instanceof ScriptError) && !systemCode(error)?.match(/^E[A-Z]+$/)) throw error;
      });
    this.lastFetch.set(
      attempt,
      fetched.catch(() => undefined),
    );
    return fetched;
  }
}

/** Throws an error that is only a broken connection. */
function lastingCause(error: unknown, atSite: string): string {
  if (error instanceof ScriptError) return `${atSite} at the site: ${error.message}`;
  if (error instanceof GridlarkError) return messageOf(error);
  throw error;
}
