import { mean } from 'simple-statistics';
import type { Ending, Job, View } from '../../engine/policy.ts';
import { HOUR_MS } from '../../model/units.ts';
import type { Experience, RequestStatus } from './experience.ts';
import { utilisationOf } from './inception.ts';

/** How much the latest job counts in the status of requests. */
const RECENCY = 0.05;
const MOST_HOURS = 1000;

type Saved = Pick<Experience, 'requests' | 'hours'>;

interface Service {
  /** From submission, as is `completionMs`. */
  readonly deadlineMs: number;
  /** The run time on the job's slowest pool, and the transfer of its input. */
  readonly worstCaseMs: number;
  readonly completionMs: number;
}

/**
 * Equation 8, as a share of the deadline.
 * @param first the chance that the first negotiation succeeds.
 * @param second the chance that the second does.
 */
export function satisfactionOf(
  { deadlineMs, worstCaseMs, completionMs }: Service,
  first: number,
  second: number,
): number {
  if (deadlineMs <= 0) return 0;
  const spareMs =
    first * (deadlineMs - worstCaseMs) + second * (1 - first) * (deadlineMs - completionMs);
  return Math.max(0, Math.min(1, spareMs / deadlineMs));
}

export function meanStatus(statuses: readonly RequestStatus[]): RequestStatus {
  const of = (goal: keyof RequestStatus) =>
    Math.min(1, mean(statuses.map((status) => status[goal])));
  return { satisfaction: of('satisfaction'), completion: of('completion') };
}

/** The monitoring agents: how requests fare, and how utilisation goes with the jobs completed. */
export class Monitor {
  status: RequestStatus = { satisfaction: 1, completion: 1 };
  /** Deadlines promised at submission; and of the others, those promised later. */
  private first = { accepted: 1, asked: 1 };
  private second = { accepted: 1, asked: 2 };
  private readonly refused = new WeakSet<Job>();
  private hours: Saved['hours'] = [];
  private hour = { elapsedMs: 0, busyMs: 0, completed: 0 };
  private lastMs: number | undefined;

  beforeRound(view: View): void {
    this.passTime(view.nowMs, () => utilisationOf(view));
  }

  onNegotiated(arrivals: readonly Job[]): void {
    for (const job of arrivals) {
      if (job.deadlineMs === Infinity) continue;
      this.first.asked++;
      if (job.promise) this.first.accepted++;
      else this.refused.add(job);
    }
  }

  /** How the job fared, unless it ended in a way that is not the scheduler's doing. */
  onEnd(ending: Ending, view: View): RequestStatus | undefined {
    const { job, outcome, run } = ending;
    // The engine has freed the job's CPUs, which were busy until now.
    this.passTime(view.nowMs, () => utilisationOf(view, run?.held.cpus));
    if (outcome === 'requeued') return undefined;
    if (this.refused.has(job)) {
      this.second.asked++;
      if (job.promise) this.second.accepted++;
    }
    if (outcome === 'completed') this.hour.completed++;
    const fared = this.judge(ending, view.nowMs);
    if (!fared) return undefined;
    const blend = (goal: keyof RequestStatus) =>
      this.status[goal] + RECENCY * (fared[goal] - this.status[goal]);
    this.status = { satisfaction: blend('satisfaction'), completion: blend('completion') };
    return fared;
  }

  save(): Saved {
    const requests = { status: this.status, first: { ...this.first }, second: { ...this.second } };
    return { requests, hours: [...this.hours] };
  }

  restore({ requests, hours }: Saved): void {
    ({ status: this.status, first: this.first, second: this.second } = requests);
    this.hours = hours.slice(-MOST_HOURS);
  }

  private judge({ job, outcome, run, ranMs }: Ending, nowMs: number): RequestStatus | undefined {
    if (outcome === 'lost') return { satisfaction: 0, completion: 0 };
    if (outcome !== 'completed' || !run) return undefined;
    const completionMs = nowMs - job.submitMs;
    // With no deadline, satisfaction is the run time as a share of the time since submission.
    if (job.deadlineMs === Infinity)
      return { satisfaction: Math.min(1, ranMs / Math.max(1, completionMs)), completion: 1 };
    const slowest = job.pools.reduce((least, { speed }) => Math.min(least, speed), run.pool.speed);
    const service = {
      deadlineMs: job.deadlineMs - job.submitMs,
      worstCaseMs: (ranMs * run.pool.speed) / slowest + run.transferMs,
      completionMs,
    };
    const { first, second } = this;
    return {
      satisfaction: satisfactionOf(
        service,
        first.accepted / first.asked,
        second.accepted / second.asked,
      ),
      completion: Number(nowMs <= job.deadlineMs),
    };
  }

  /** Adds the time since the last event, at constant utilisation. Hours with nothing running are left out. */
  private passTime(nowMs: number, utilisationSince: () => number): void {
    let restMs = nowMs - (this.lastMs ?? nowMs);
    this.lastMs = nowMs;
    const utilisation = restMs > 0 ? utilisationSince() : 0;
    if (utilisation === 0) restMs = Math.min(restMs, HOUR_MS - this.hour.elapsedMs);
    while (restMs > 0) {
      const { hour } = this;
      const stepMs = Math.min(restMs, HOUR_MS - hour.elapsedMs);
      restMs -= stepMs;
      hour.elapsedMs += stepMs;
      hour.busyMs += utilisation * stepMs;
      if (hour.elapsedMs < HOUR_MS) return;
      if (hour.busyMs > 0) this.hours.push([hour.completed, Math.min(1, hour.busyMs / HOUR_MS)]);
      if (this.hours.length > MOST_HOURS) this.hours.shift();
      this.hour = { elapsedMs: 0, busyMs: 0, completed: 0 };
    }
  }
}
