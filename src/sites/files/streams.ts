import { createReadStream, createWriteStream } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { filledIn } from '../../sbatch/file-names.ts';
import type { BatchIdentity, CarriedStream, Launch } from '../site.ts';
import { tidyPath } from './staging.ts';
import { writeFailure } from './write-errors.ts';

/** The stream's file, counted from the job's directory. */
export function streamPath({ name, known }: CarriedStream, batchJob: BatchIdentity | undefined) {
  // A site's word goes into a path, so it must be no more than a name.
  const reported = (text: string | undefined) => /^\w[\w.-]*$/.exec(text ?? '')?.[0];
  const gaps = {
    ...known,
    j: reported(batchJob?.id) ?? known.j,
    N: reported(batchJob?.node) ?? known.N,
  };
  return tidyPath(filledIn(name, gaps));
}

/**
 * Writes the logs of a job whose files are copied to the files that its script names for them.
 * @param appended counts the bytes of each log that have been appended, so that another try repeats none.
 */
export async function saveStreams(
  launch: Launch,
  batchJob: BatchIdentity | undefined,
  appended: Record<CarriedStream['stream'], number>,
) {
  for (const carried of launch.files?.streams ?? []) {
    const { stream, append } = carried;
    const path = join(launch.directory, streamPath(carried, batchJob));
    try {
      await mkdir(dirname(path), { recursive: true, mode: 0o777 & ~(launch.umask ?? 0) });
      const settings = { flags: append ? 'a' : 'w', mode: 0o666 & ~(launch.umask ?? 0) };
      const file = createWriteStream(path, settings);
      await pipeline(
        createReadStream(launch[`${stream}Path`], { start: appended[stream] }),
        file,
      ).finally(() => {
        if (append) appended[stream] += file.bytesWritten;
      });
    } catch (error) {
      throw writeFailure(`its output file ${path}`, error);
    }
  }
}
