import { hash } from 'node:crypto';
import type { BatchRequest } from '../../api/schemas.ts';
import type { FileJob } from '../../formats/job-file.ts';
import { submitterContext } from '../submit/context.ts';

/**
 * A job's key is a digest of what it runs and of its dependencies' keys. So on `--resume` an edited
 * command is redone along with all that follows it, while a raised limit or a moved line redoes nothing.
 */
export function batchOf(fileJobs: readonly FileJob[]): BatchRequest {
  const context = submitterContext();
  const keysByName = new Map<string, string>();
  const repeats = new Map<string, number>();
  const jobs = fileJobs.map(({ name, run, array, after: names, input, output, ...needs }) => {
    const after = names.map((dependency) => keysByName.get(dependency)!);
    const identity = JSON.stringify([run, array?.split('%')[0], after.toSorted()]);
    const digest = hash('sha256', identity, 'base64url').slice(0, 22);
    const repeat = (repeats.get(digest) ?? 0) + 1;
    const key = `${digest}/${repeat}`;
    repeats.set(digest, repeat);
    keysByName.set(name, key);
    const files = { inputs: input && [...input], outputs: output && [...output] };
    return { key, name, command: ['/bin/sh', '-c', run], array, after, ...needs, ...files };
  });
  return { ...context, jobs };
}
