import { buffer } from 'node:stream/consumers';
import { setTimeout as delay } from 'node:timers/promises';
import pLimit from 'p-limit';
import { GridlarkError } from '../../model/errors.ts';
import { SECOND_MS } from '../../model/units.ts';
import { failure, invalidNameReason, tidyPath, withMissingOutputs } from '../files/staging.ts';
import { packInputs } from '../files/pack.ts';
import { unpackOutputs } from '../files/unpack.ts';
import { LOGS } from '../polling/attempt.ts';
import type { EndReport } from '../site.ts';
import { LATE_RECORD_MS, type ShellAttempt } from './attempt.ts';
import type { Records } from './poll.ts';
import { measure, quoteAll } from './shell-text.ts';
import { ScriptError, type Shell } from './shell.ts';
import type { Workdir } from './workdir.ts';

/** For files, and as many again for logs. With the poll's, that stays under sshd's ten sessions a connection. */
const MAX_SESSIONS = 3;
/** tar, with settings. GNU's would read backslashes in names as escapes, and Apple's would add files of its own. */
const TAR = 'TAR_OPTIONS=--no-unquote COPYFILE_DISABLE=1 tar';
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
  async upload({ key, launch, transfers }: ShellAttempt): Promise<EndReport | undefined> {
    const script = `n=${this.workdir.temporaryPath(key)}
(umask 077; mkdir -p "$n") && mkdir -p "$n/work" && cd "$n/work" && ${TAR} -xf -`;
    try {
      await this.limitFiles(async () => {
        const input = await packInputs(launch.files?.inputs ?? []);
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
        const ran = ending ? ending.stage === 'command' : report.exitCode === 0;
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
    const { directory, files, tag } = attempt.launch;
    if (!files?.outputs.length) return report;
    try {
      const missing = await this.limitFiles(() =>
        unpackOutputs(this.packed(attempt, records, mayWait), directory, files.outputs, tag),
      );
      return withMissingOutputs(report, missing);
    } catch (error) {
      if (!(error instanceof ScriptError)) throw error;
      throw failure(`its outputs could not be packed at the site: ${error.message}`);
    }
  }

  /** The outputs as an archive, if all of them show and each has a valid name. */
  private async *packed(
    { key, launch, transfers }: ShellAttempt,
    { ending }: Records,
    mayWait: boolean,
  ) {
    const outputs = launch.files?.outputs.map(tidyPath) ?? [];
    const { signal } = transfers;
    const enter = `cd ${this.workdir.path(key)}/work || exit`;
    const select = `set --
for path in ${quoteAll(outputs)}; do [ ! -e "./$path" ] || set -- "$@" "./$path"; done`;
    // A large tree may take longer than a site may be silent.
    const measuring = `${enter}
while sleep 10 >/dev/null && printf '\\0'; do :; done 2>/dev/null &
sizes=$(${measure(outputs)})
kill $!
printf '%s\\0' "\${sizes:-unknown}"
${select}
[ $# = 0 ] || LC_ALL=C find -L "$@" -name '*[! -~]*' -print0 2>/dev/null || :`;
    const reply = await buffer(this.shell.stream(measuring, { signal }));
    const [sizes = '', ...names] = reply.toString('latin1').match(/[^\0]+/g) ?? [];
    const [files = 0, bytes = 0] = sizes.split(' ').map(Number);
    const { written } = ending ?? {};
    if (written?.files && (files !== written.files || bytes !== written.bytes)) {
      if (mayWait) throw new NotYetVisible();
      if (files < written.files || bytes < written.bytes)
        throw failure('the site does not show all the outputs that the job wrote');
    }
    for (const name of names) {
      const invalidName = invalidNameReason(Buffer.from(name.replace(/^\.\//, ''), 'latin1'));
      if (invalidName) throw failure(`the output ${invalidName}`);
    }
    // A broken link or a pipe among the outputs would cost the job all the rest.
    const pack = `${enter}
find . ! -type f ! -type d ! -exec test -f {} -o -d {} \\; -exec rm -f {} + 2>/dev/null
${select}
if [ $# = 0 ]; then dd if=/dev/zero count=2; else ${TAR} -chf - "$@"; fi`;
    yield* this.shell.stream(pack, { signal });
  }
}
