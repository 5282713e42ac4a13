import { CLASSES } from '../../methods/assignment/fcm-ga.ts';
import { cMeans, nearestCentre } from '../../methods/c-means.ts';
import type { ClassWaits } from '../../model/digest.ts';

/** Waits of light, medium and heavy jobs. */
export class WaitsByClass {
  private readonly centres: readonly number[];
  private readonly sums = CLASSES.map((name) => ({
    name,
    jobs: 0,
    waitMs: 0,
    longestRunMs: 0,
    longestWaitMs: 0,
  }));

  /** @param runsMs a sample is enough to place the classes, and far quicker than the whole log. */
  constructor(runsMs: readonly number[]) {
    this.centres = cMeans(runsMs, CLASSES.length);
  }

  add(runMs: number, waitMs: number): void {
    const sum = this.sums[nearestCentre(runMs, this.centres)]!;
    sum.jobs++;
    sum.waitMs += waitMs;
    sum.longestRunMs = Math.max(sum.longestRunMs, runMs);
    sum.longestWaitMs = Math.max(sum.longestWaitMs, waitMs);
  }

  classes(): ClassWaits[] {
    return this.sums
      .filter(({ jobs }) => jobs > 0)
      .map(({ waitMs, ...sum }) => ({ ...sum, meanWaitMs: waitMs / sum.jobs }));
  }
}
