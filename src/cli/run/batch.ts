import { hash } from 'node:crypto';
import type { BatchRequest } from '../../api/schemas.ts';
import type { FileJob } from '../../formats/job-file.ts';
import { DEPENDENCY_KINDS } from '../../model/dependencies.ts';
import { at } from '../../model/errors.ts';
import { requestContext } from '../submit/context.ts';
import { withSweep } from '../submit/sweep.ts';

type BatchJob = BatchRequest['jobs'][number];

export function batchOf(fileJobs: readonly FileJob[]): BatchRequest {
  const context = requestContext();
  const keysByName = new Map<string, string>();
  const repeats = new Map<string, number>();
  const keysOf = (names: readonly string[] | undefined) =>
    names?.map((name) => keysByName.get(name)!);
  const jobs = fileJobs.map(({ run, sweep, input, output, ...stated }) => {
    const plain: Omit<BatchJob, 'key'> = {
      ...stated,
      command: ['/bin/sh', '-c', run],
      after: keysOf(stated.after),
      afterAny: keysOf(stated.afterAny),
      afterFailure: keysOf(stated.afterFailure),
      afterEach: keysOf(stated.afterEach),
      inputs: input && [...input],
      outputs: output && [...output],
    };
    const job =
      sweep === undefined ? plain : at(`the job "${stated.name}"`, () => withSweep(plain, sweep));
    const digest = digestOf(job);
    const repeat = (repeats.get(digest) ?? 0) + 1;
    const key = `${digest}/${repeat}`;
    repeats.set(digest, repeat);
    keysByName.set(stated.name, key);
    return Object.assign(job, { key });
  });
  return { ...context, jobs };
}

/**
 * A job's key is a digest of what it runs and of its dependencies' keys. So on `--resume` an edited
 * command is redone along with all that follows it, while a raised limit or a moved line redoes nothing.
 */
function digestOf(job: Omit<BatchJob, 'key'>): string {
  const { command, array, sweep } = job;
  const [after, ...others] = DEPENDENCY_KINDS.map((kind) => job[kind]?.toSorted());
  // A job that states none of these keeps the key that earlier releases gave it.
  const more = sweep || others.some(Boolean) ? [sweep, others] : [];
  const identity = JSON.stringify([
    command.at(-1),
    array?.split('%')[0] || undefined,
    after,
    ...more,
  ]);
  return hash('sha256', identity, 'base64url').slice(0, 22);
}
