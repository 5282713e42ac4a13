import type { ListedJob } from '../../model/reports.ts';
import { DAY_MS, MINUTE_MS } from '../../model/units.ts';

/** The limit that is assumed for a job that has none. */
const NO_LIMIT_MS = 3 * DAY_MS;
/** The weights of the latest value in the moving means. */
const RECENCY = { quick: 0.3, slow: 0.03 };
/** The peak of CPUs in use is forgotten at this rate, since a limit on them may be lowered. */
const PEAK_HALF_LIFE_MS = 14 * DAY_MS;

/** What a job asks for, and who asks. */
export interface Request {
  readonly user: string;
  readonly queue: string | undefined;
  readonly cpus: number;
  readonly limitMs: number;
}

export interface SeenJob extends Request {
  readonly submitMs: number;
  startMs: number | undefined;
  readonly groups: readonly JobGroup[];
}

export function requestOf(job: Pick<ListedJob, 'user' | 'queue' | 'cpus' | 'limitMs'>): Request {
  const { user, queue, cpus, limitMs = Infinity } = job;
  return {
    user,
    queue,
    cpus,
    limitMs:
      limitMs < Infinity ? Math.ceil(limitMs / MINUTE_MS) * MINUTE_MS || MINUTE_MS : NO_LIMIT_MS,
  };
}

/** Durations are compared by this, since a wait of 10 hours differs from one of 9 less than 1 does from none. */
export function scaled(ms: number): number {
  return Math.log1p(Math.max(0, ms) / MINUTE_MS);
}

/** The latest of a series of durations, and its moving means, all `scaled`. They are 0 at first. */
export class Recent {
  count = 0;
  last = 0;
  quick = 0;
  slow = 0;
  lastAtMs = -Infinity;

  add(ms: number, nowMs: number): void {
    this.last = scaled(ms);
    this.lastAtMs = nowMs;
    this.count++;
    this.quick += Math.max(RECENCY.quick, 1 / this.count) * (this.last - this.quick);
    this.slow += Math.max(RECENCY.slow, 1 / this.count) * (this.last - this.slow);
  }
}

/** The jobs that have something in common, such as their user: what they hold now, and how they have fared. */
export class JobGroup {
  readonly waits = new Recent();
  readonly runs = new Recent();
  pending = 0;
  pendingCpus = 0;
  /** CPUs times limits. */
  pendingWork = 0;
  running = 0;
  runningCpus = 0;
  /** The usual share of its limit that a job runs for. */
  usedShare = 0.5;
  lastSubmitMs = -Infinity;
  private peak = { cpus: 0, atMs: 0 };
  /** In order of submission. A job that no longer waits stays until it comes to the front. */
  private line: SeenJob[] = [];
  private front = 0;
  private readonly waiting = new Set<SeenJob>();

  /** @param request of its first job. */
  constructor(readonly request: Request) {}

  get oldestSubmitMs(): number {
    return this.line[this.front]?.submitMs ?? Infinity;
  }

  /** The most CPUs that its jobs have lately held at once, which shows a limit on them. */
  peakCpus(nowMs: number): number {
    return this.peak.cpus && this.peak.cpus / 2 ** ((nowMs - this.peak.atMs) / PEAK_HALF_LIFE_MS);
  }

  onSubmit(job: SeenJob): void {
    this.lastSubmitMs = Math.max(this.lastSubmitMs, job.submitMs);
    this.line.push(job);
    this.waiting.add(job);
    this.countPending(job, 1);
  }

  onStart(job: SeenJob, nowMs: number): void {
    this.leaveLine(job);
    this.waits.add(nowMs - job.submitMs, nowMs);
    this.running++;
    this.runningCpus += job.cpus;
    if (this.runningCpus > this.peakCpus(nowMs))
      this.peak = { cpus: this.runningCpus, atMs: nowMs };
  }

  onEnd(job: SeenJob, nowMs: number): void {
    if (job.startMs === undefined) return this.leaveLine(job);
    const ranMs = nowMs - job.startMs;
    this.runs.add(ranMs, nowMs);
    this.usedShare += RECENCY.quick * (Math.min(1, ranMs / job.limitMs) - this.usedShare);
    this.running--;
    this.runningCpus -= job.cpus;
  }

  private leaveLine(job: SeenJob): void {
    this.waiting.delete(job);
    this.countPending(job, -1);
    while (this.front < this.line.length && !this.waiting.has(this.line[this.front]!)) this.front++;
    if (this.line.length <= 2 * this.waiting.size) return;
    this.line = [...this.waiting];
    this.front = 0;
  }

  private countPending({ cpus, limitMs }: SeenJob, sign: 1 | -1): void {
    this.pending += sign;
    this.pendingCpus += sign * cpus;
    this.pendingWork = this.pending && this.pendingWork + sign * cpus * limitMs;
  }
}
