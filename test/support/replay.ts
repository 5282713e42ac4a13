import { arrayOf } from '../../src/model/indexed.ts';
import { replay as replayLazily } from '../../src/simulator/replay.ts';

/** A replay whose jobs are an array, so that a test can compare them. */
export function replay(...what) {
  const result = replayLazily(...what);
  return { ...result, jobs: arrayOf(result.jobs) };
}
