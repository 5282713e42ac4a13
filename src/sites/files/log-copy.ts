import { appendFile, stat, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { requireRoom, writeFailure } from './write-errors.ts';

/** Our copy of a log that grows at a site. It is not held open, because there may be very many. */
export class LogCopy {
  private lastUpdate: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly path: string,
    /** Whether a file that is there already is this attempt's. */
    private begun: boolean,
  ) {}

  /** Adds what the copy lacks, and resolves with its size. Updates run one at a time. */
  update(from: (offset: number) => AsyncIterable<Buffer> | []): Promise<number> {
    const { path } = this;
    const writing = <T>(action: Promise<T>) =>
      action.catch((error: unknown) => {
        throw writeFailure('its log', error, () => requireRoom(dirname(path), 1));
      });
    const updated = this.lastUpdate.then(async () => {
      await writing(writeFile(path, '', { flag: this.begun ? 'a' : 'w', mode: 0o600 }));
      this.begun = true;
      let { size } = await writing(stat(path));
      for await (const chunk of from(size)) {
        await writing(appendFile(path, chunk));
        size += chunk.length;
      }
      return size;
    });
    this.lastUpdate = updated.catch(() => undefined);
    return updated;
  }
}
