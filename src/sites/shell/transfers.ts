import { buffer } from 'node:stream/consumers';
import { setTimeout as delay } from 'node:timers/promises';
import pLimit from 'p-limit';
import { GridlarkError } from '../../model/errors.ts';
import { SECOND_MS } from '../../model/units.ts';
import { outputHolders } from '../files/outputs.ts';
import { failure, invalidNameReason, tidyPath } from '../files/staging.ts';
import { LOGS } from '../polling/attempt.ts';
import type { EndReport } from '../site.ts';
import { LATE_RECORD_MS, type ShellAttempt } from './attempt.ts';
import { listCandidates, matchesAmong } from './output-search.ts';
import type { Records } from './poll.ts';
import { measure, quote, quoteAll } from './shell-text.ts';
import { ScriptError, type Shell } from './shell.ts';
import type { Workdir } from './workdir.ts';

/** For files, and as many again for logs. With the poll's, that stays under sshd's ten sessions a connection. */
const MAX_SESSIONS = 3;
/**
 * tar, with settings. GNU's would read backslashes in names as escapes, and lose the time of a directory whose
 * files do not come together. Apple's would add files of its own.
 */
const TAR = "TAR_OPTIONS='--no-unquote --delay-directory-restore' COPYFILE_DISABLE=1 tar";
/**
 * Prints the names that are not ASCII, in and under the shell's arguments. GNU's find then prints every name after its
 * time, of which tar keeps only whole seconds. tar's POSIX format has the rest, but depends on the locale for names.
 */
const DESCRIBE = `LC_ALL=C find -L "$@" -name '*[! -~]*' -print0 2>/dev/null
LC_ALL=C find -L "$@" -printf '%T@ %p\\0' 2>/dev/null || :`;
const TIMED_NAME = /^(-?\d+(?:\.\d+)?) (.*)$/s;
const LONGEST_PAUSE_MS = 10 * SECOND_MS;

/** The site does not yet show all that the job wrote. */
class NotYetVisible extends Error {}

/** Moves inputs, outputs and logs. Any error but a `GridlarkError` means a broken connection. */
export class Transfers {
  private readonly limitFiles = pLimit(MAX_SESSIONS);
  private readonly limitLogs = pLimit(MAX_SESSIONS);

  constructor(
    private readonly shell: Shell,
    private readonly workdir: Workdir,
  ) {}

  /** Resolves with the attempt's end, if its inputs cannot be sent. */
  async upload(attempt: ShellAttempt): Promise<EndReport | undefined> {
    const { key, transfers } = attempt;
    const script = `n=${this.workdir.temporaryPath(key)}
(umask 077; mkdir -p "$n") && mkdir -p "$n/work" && cd "$n/work" && ${TAR} -xf -`;
    try {
      await this.limitFiles(async () => {
        const input = await attempt.packInputs();
        await this.shell.run(script, { input, signal: transfers.signal });
      });
      return undefined;
    } catch (error) {
      if (error instanceof GridlarkError) return { how: 'failed', detail: error.message };
      if (!(error instanceof ScriptError)) throw error;
      // That is all that GNU tar says when the room runs out within a write.
      const words = error.message.replace(
        /Wrote only .* bytes/,
        'No space left, or quota exceeded',
      );
      const detail = `its inputs could not be unpacked at the site: ${words}`;
      return { how: /name too long/i.test(detail) ? 'refused' : 'site-fault', detail };
    }
  }

  /**
   * Brings back the logs and outputs of a job that has ended, and resolves with its end, which a missing
   * output can change. It waits for files that the site shows shorter than the job left them.
   */
  async collect(attempt: ShellAttempt, report: EndReport, records: Records, onWait: () => void) {
    const { ending } = records;
    const filled = LOGS.filter(
      (log) => !ending || ending.written[log] || records.logs.includes(log),
    );
    // Pauses are added up, since a clock would count a sleep of the broker's.
    for (let waitedMs = 0; ;) {
      const mayWait = waitedMs < LATE_RECORD_MS && !attempt.stopping;
      try {
        const sizes = await this.fetchLogs(attempt, filled);
        if (mayWait && LOGS.some((log) => (sizes[log] ?? Infinity) < (ending?.written[log] ?? 0)))
          throw new NotYetVisible();
        // A job that was killed with its wrapper has no exit record, but may have left a checkpoint.
        const ran = ending ? ending.stage === 'command' : records.hasBegun || report.exitCode === 0;
        return ran ? await this.download(attempt, report, records, mayWait) : report;
      } catch (error) {
        if (!(error instanceof NotYetVisible)) throw error;
      }
      onWait();
      const pauseMs = Math.min(SECOND_MS / 2 + waitedMs / 2, LONGEST_PAUSE_MS);
      await delay(pauseMs, undefined, { signal: attempt.stop.signal }).catch(() => undefined);
      waitedMs += pauseMs;
    }
  }

  /** Adds to our copies what they lack of the `filled` logs. Resolves with the sizes of those that could be read. */
  fetchLogs({ key, logs }: ShellAttempt, filled: readonly string[]) {
    return this.limitLogs(async () => {
      const sizes: { out?: number; err?: number } = {};
      for (const log of LOGS) {
        const source = `${this.workdir.path(key)}/${log}`;
        const from = (offset: number) =>
          this.shell.stream(`[ ! -e ${source} ] || tail -c +${offset + 1} ${source}`);
        try {
          sizes[log] = await logs[log].update(filled.includes(log) ? from : () => []);
        } catch (error) {
          // A log that cannot be read there must not keep a job from ending.
          if (!(error instanceof ScriptError)) throw error;
        }
      }
      return sizes;
    });
  }

  private async download(
    attempt: ShellAttempt,
    report: EndReport,
    records: Records,
    mayWait: boolean,
  ) {
    if (!attempt.launch.files?.outputs.length) return report;
    const times = new Map<string, number>();
    try {
      return await this.limitFiles(() =>
        attempt.unpackOutputs(this.packed(attempt, records, mayWait, times), report, times),
      );
    } catch (error) {
      if (!(error instanceof ScriptError)) throw error;
      throw failure(`its outputs could not be packed at the site: ${error.message}`);
    }
  }

  /** The outputs as an archive, if all of them show and each has a valid name. It first fills in their `times`. */
  private async *packed(
    { key, launch, transfers }: ShellAttempt,
    { ending }: Records,
    mayWait: boolean,
    times: Map<string, number>,
  ) {
    const declared = launch.files ?? { outputs: [] };
    const { signal } = transfers;
    const enter = `cd ${this.workdir.path(key)}/work || exit`;
    const select = `set --
for path in ${quoteAll(declared.outputs.map(tidyPath))}; do [ ! -e "./$path" ] || set -- "$@" "./$path"; done`;
    const ask = async (script: string) => {
      const reply = await buffer(this.shell.stream(`${enter}\n${script}`, { signal }));
      return reply.toString('latin1').match(/[^\0]+/g) ?? [];
    };
    const note = (described: readonly string[]) => {
      for (const line of described) {
        const [, seconds, name = line] = TIMED_NAME.exec(line) ?? [];
        if (seconds === undefined) requireValid([name]);
        else times.set(tidyPath(asText(name)), Math.round(Number(seconds) * SECOND_MS));
      }
    };
    // A large tree may take longer than a site may be silent.
    const [sizes = '', ...described] =
      await ask(`while sleep 10 >/dev/null && printf '\\0'; do :; done 2>/dev/null &
sizes=$(${measure(outputHolders(declared))})
kill $!
printf '%s\\0' "\${sizes:-unknown}"
${select}
[ $# = 0 ] || { ${DESCRIBE}; }`);
    const [files = 0, bytes = 0] = sizes.split(' ').map(Number);
    const { written } = ending ?? {};
    if (written?.files && (files !== written.files || bytes !== written.bytes)) {
      if (mayWait) throw new NotYetVisible();
      if (files < written.files || bytes < written.bytes)
        throw failure('the site does not show all the outputs that the job wrote');
    }
    note(described);

    const patterns = launch.files?.outputPatterns ?? [];
    const found =
      patterns.length > 0 ? matchesAmong(await ask(listCandidates(patterns)), patterns) : [];
    requireValid(found);
    // There may be more than a command takes as arguments, but `printf` is part of the shell.
    const matches = `printf '%s\\0' ${quoteAll(found.map(asText))}`;
    if (found.length > 0) note(await ask(`${matches} | xargs -0 sh -c ${quote(DESCRIBE)} sh`));
    const archive =
      found.length > 0
        ? `${matches} | ${TAR} -chf - --null -T - "$@"`
        : `if [ $# = 0 ]; then dd if=/dev/zero count=2; else ${TAR} -chf - "$@"; fi`;
    // A broken link or a pipe among the outputs would cost the job all the rest.
    const pack = `${enter}
find . ! -type f ! -type d ! -exec test -f {} -o -d {} \\; -exec rm -f {} + 2>/dev/null
${select}
${archive}`;
    yield* this.shell.stream(pack, { signal });
  }
}

const asText = (name: string) => Buffer.from(name, 'latin1').toString();

/** @param names have one character for each byte. */
function requireValid(names: readonly string[]): void {
  for (const name of names) {
    const invalidName = invalidNameReason(Buffer.from(name.replace(/^\.\//, ''), 'latin1'));
    if (invalidName) throw failure(`the output ${invalidName}`);
  }
}
