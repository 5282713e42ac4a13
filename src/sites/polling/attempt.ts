import { LogCopy } from '../files/log-copy.ts';
import { saveOutputList } from '../files/output-list.ts';
import { packInputs, type InputArchive } from '../files/pack.ts';
import type { RoundTrips } from '../files/round-trips.ts';
import { withMissingOutputs } from '../files/staging.ts';
import { streamPath } from '../files/streams.ts';
import { unpackOutputs, type ExactTimes } from '../files/unpack.ts';
import type { BatchIdentity, EndReport, Launch } from '../site.ts';

export const LOGS = ['out', 'err'] as const;

/** A driver's state for one attempt at a remote site. */
export class RemoteAttempt {
  /**
   * - `new`, `uploading`, `uploaded`: only its inputs, if it has any, have been sent.
   * - `prepared` (over a shell): it has a directory, and nothing that could run it has been sent.
   * - `sending` (to a partner): it may have arrived. It is sent again until the partner answers.
   * - `sent`: it may have been launched, so only the site can say what became of it.
   * - `ending`: its logs and outputs are being fetched.
   */
  phase: 'new' | 'uploading' | 'uploaded' | 'prepared' | 'sending' | 'sent' | 'ending';
  startedMs: number | undefined;
  /** The last reason for its wait that the listener was given. */
  pendingReason: string | undefined;
  /** What a batch system calls it, as the listener was last told. */
  batchJob: BatchIdentity | undefined;
  readonly logs: Readonly<Record<(typeof LOGS)[number], LogCopy>>;
  /** Set by the site that takes the attempt. */
  roundTrips: RoundTrips | undefined;
  /** For `saveStreams`. */
  readonly appended = { stdout: 0, stderr: 0 };
  /** Aborts the transfers of its inputs and outputs. */
  readonly transfers = new AbortController();
  readonly stop = new AbortController();

  constructor(
    readonly launch: Launch,
    /** An earlier broker recorded it. */
    readonly recovered: boolean,
  ) {
    this.phase = recovered ? 'sent' : launch.files?.inputs.length ? 'new' : 'uploaded';
    const copyAt = (path: string) => new LogCopy(path, recovered);
    this.logs = { out: copyAt(launch.stdoutPath), err: copyAt(launch.stderrPath) };
  }

  get stopping(): boolean {
    return this.stop.signal.aborted;
  }

  packInputs(): Promise<InputArchive> {
    return packInputs(this.launch.files?.inputs ?? [], this.roundTrips);
  }

  /** Resolves with the job's end, which a missing output can change. */
  async unpackOutputs(
    archive: AsyncIterable<Uint8Array>,
    report: EndReport,
    exactTimes?: ExactTimes,
  ): Promise<EndReport> {
    const { directory, files, tag } = this.launch;
    const onPlaced = async (paths: readonly string[]) => {
      // The files of a lost attempt may be lost too, and then those of the one before still count.
      if (!files?.outputListPath || (report.how === 'lost' && paths.length === 0)) return;
      const streams = (files.streams ?? []).map((stream) => streamPath(stream, this.batchJob));
      await saveOutputList(files.outputListPath, [...paths, ...streams]);
    };
    const more = {
      outputPatterns: files?.outputPatterns,
      roundTrips: this.roundTrips,
      exactTimes,
      onPlaced,
    };
    const missing = await unpackOutputs(archive, directory, files?.outputs ?? [], tag, more);
    return withMissingOutputs(report, missing);
  }
}
