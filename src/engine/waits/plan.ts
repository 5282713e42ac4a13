/** A rough schedule of a foreign queue, first come first served with backfilling. Times count from now. */
import { MINUTE_MS } from '../../model/units.ts';
import { usedShareOf, type SeenJob } from './job-group.ts';

/** Time passes in steps, each about a fifth longer than the one before. The last begins after five weeks. */
const STEPS = 64;
const STEPS_TO_DOUBLE = 4;
const STARTS_MS = Float64Array.from(
  { length: STEPS + 1 },
  (_, step) => MINUTE_MS * (2 ** (step / STEPS_TO_DOUBLE) - 1),
);

function stepAt(ms: number): number {
  const step = STEPS_TO_DOUBLE * Math.log2(1 + Math.max(0, ms) / MINUTE_MS);
  return Math.min(STEPS - 1, Math.round(step));
}

/** How many CPUs are free at each step. */
export class Plan {
  constructor(private readonly freeCpus = new Float64Array(STEPS)) {}

  /** The CPUs that these jobs will have freed, if each runs to its limit, and if each takes its usual time. */
  static freedBy(running: Iterable<SeenJob>, nowMs: number): { byLimits: Plan; likely: Plan } {
    const [byLimits, likely] = [new Plan(), new Plan()];
    for (const { request, groups, startMs } of running) {
      const { cpus, limitMs } = request;
      const ranMs = nowMs - startMs!;
      const usualMs = limitMs * usedShareOf(groups);
      // One that has passed its usual time is given as long again.
      const likelyMs = usualMs > ranMs ? usualMs : Math.min(limitMs, 2 * ranMs);
      byLimits.freeCpus[Math.max(1, stepAt(limitMs - ranMs))]! += cpus;
      likely.freeCpus[Math.max(1, stepAt(likelyMs - ranMs))]! += cpus;
    }
    for (const { freeCpus } of [byLimits, likely])
      for (let step = 1; step < STEPS; step++) freeCpus[step]! += freeCpus[step - 1]!;
    return { byLimits, likely };
  }

  /** A copy with this many more CPUs throughout. */
  plus(cpus: number): Plan {
    const freeCpus = this.freeCpus.slice();
    for (let step = 0; step < STEPS; step++) freeCpus[step]! += cpus;
    return new Plan(freeCpus);
  }

  /** When a job could first run. `Infinity` if the CPUs that the plan knows of would never be enough. */
  startMs(cpus: number, lengthMs: number): number {
    const step = this.firstStep(cpus, lengthMs, 0);
    return step < STEPS ? STARTS_MS[step]! : Infinity;
  }

  /** Starts so many like jobs, each as early as it can. */
  place(jobs: number, cpus: number, lengthMs: number): void {
    const { freeCpus } = this;
    for (let step = -1, left = jobs; left > 0;) {
      step = this.firstStep(cpus, lengthMs, step + 1);
      if (step >= STEPS - 1) return;
      const end = endStep(step, lengthMs);
      // Within a long step, short jobs follow each other on the same CPUs.
      const turns = Math.max(1, (STARTS_MS[step + 1]! - STARTS_MS[step]!) / lengthMs);
      let atOnce = Math.ceil(left / turns);
      for (let at = step; at < end; at++)
        atOnce = Math.min(atOnce, Math.floor(freeCpus[at]! / cpus));
      for (let at = step; at < end; at++) freeCpus[at]! -= atOnce * cpus;
      left -= atOnce * turns;
    }
  }

  private firstStep(cpus: number, lengthMs: number, from: number): number {
    const { freeCpus } = this;
    for (let step = from; step < STEPS; step++) {
      if (freeCpus[step]! < cpus) continue;
      const end = endStep(step, lengthMs);
      let short = step;
      while (short < end && freeCpus[short]! >= cpus) short++;
      if (short === end) return step;
      step = short;
    }
    return STEPS;
  }
}

function endStep(step: number, lengthMs: number): number {
  return Math.max(step + 1, stepAt(STARTS_MS[step]! + lengthMs));
}
