import { expect, test } from 'vitest';
import { AssuredJobs } from './assured-jobs.ts';

test('no room is held for a job whose promise was withheld', () => {
  const assured = new AssuredJobs(() => 1000);
  const promise = { kind: 'likely', probability: 0.99 };
  const [withheld, kept] = ['a', 'b'].map((id, sequence) => ({
    id,
    sequence,
    promise,
    phase: 'queued',
    deadlineMs: 5000,
  }));
  for (const job of [withheld, kept]) assured.add(job);
  withheld.promise = undefined;
  expect(assured.front({ nowMs: 0 })).toEqual([kept]);
});
