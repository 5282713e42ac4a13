import type { ListedJob } from '../../model/reports.ts';
import { DAY_MS, MINUTE_MS } from '../../model/units.ts';
import { IMMEDIATE_START_MS } from './bins.ts';
import type { SavedGroup } from './saved.ts';

/** The limit that is assumed for a job that has none. */
const NO_LIMIT_MS = 3 * DAY_MS;
/** The weights of the latest value in the moving means. */
const RECENCY = { quick: 0.3, slow: 0.03 };
/** The peak of CPUs in use is forgotten at this rate, since a limit on them may be lowered. */
const PEAK_HALF_LIFE_MS = 14 * DAY_MS;
/** Before any time. Unlike `-Infinity`, it can be saved as JSON. */
export const NEVER_MS = Number.MIN_SAFE_INTEGER;

const NO_PAST: SavedGroup = {
  starts: 0,
  lastWait: 0,
  quickWait: 0,
  slowWait: 0,
  longestWait: 0,
  queued: 0,
  queuedWait: 0,
  runs: 0,
  usedShare: 0.5,
  peakCpus: 0,
  peakMs: 0,
  lastSubmitMs: NEVER_MS,
  lastStartMs: NEVER_MS,
  lastEndMs: NEVER_MS,
};

/** What a job asks for, and who asks. */
export interface Request {
  readonly user: string;
  /** Empty for the one that our jobs get. */
  readonly queue: string;
  readonly cpus: number;
  /** In whole minutes, as batch systems keep it. */
  readonly limitMs: number;
}

/** The groups that a request belongs to. */
export interface Groups {
  readonly all: JobGroup;
  readonly user: JobGroup;
  readonly queue: JobGroup;
  /** Jobs with about as many CPUs. */
  readonly width: JobGroup;
  /** Jobs with about as many CPUs, and about as long a limit. */
  readonly shape: JobGroup;
  /** Jobs with the same request. */
  readonly repeats: JobGroup;
}

export interface SeenJob {
  readonly request: Request;
  readonly groups: Groups;
  readonly submitMs: number;
  startMs: number | undefined;
}

export function requestOf(job: Pick<ListedJob, 'user' | 'queue' | 'cpus' | 'limitMs'>): Request {
  const { user, queue = '', cpus, limitMs = Infinity } = job;
  const minutes = Math.max(1, Math.ceil(limitMs / MINUTE_MS));
  const asked = {
    cpus: Math.max(1, cpus),
    limitMs: minutes < Infinity ? minutes * MINUTE_MS : NO_LIMIT_MS,
  };
  return { user, queue, ...asked };
}

/** The same for requests whose CPUs are within a factor of four, and whose limits are within one of three. */
export function sizeClassOf({ cpus, limitMs }: Request): string {
  return `${Math.ceil(Math.log2(cpus)) >> 1} ${Math.floor(Math.log(limitMs) / Math.log(3))}`;
}

/** The share of its limit that such a job usually runs for. */
export function usedShareOf({ repeats, user }: Groups): number {
  return (repeats.past.runs > 0 ? repeats : user).past.usedShare;
}

/** Durations are averaged on this scale, so that one long wait does not hide many short ones. */
export function scaled(ms: number): number {
  return Math.log1p(Math.max(0, ms) / MINUTE_MS);
}

export function unscaled(value: number): number {
  return Math.expm1(value) * MINUTE_MS;
}

/** The jobs that have something in common, such as their user: what they hold now, and how they have fared. */
export class JobGroup {
  running = 0;
  runningCpus = 0;
  pendingCpus = 0;
  readonly past: SavedGroup;
  /** In order of submission. */
  private readonly waiting = new Set<SeenJob>();
  /** Kept, because a `Set` is slow to find its first member after many have been deleted. */
  private first: SeenJob | undefined;
  private rest: Iterator<SeenJob, undefined> | undefined;

  /** @param countedMs up to when `past` has counted starts and ends. After a restart, some of those are still listed. */
  constructor(
    past = NO_PAST,
    private readonly countedMs = NEVER_MS,
  ) {
    this.past = { ...past };
  }

  get pending(): number {
    return this.waiting.size;
  }

  get oldest(): SeenJob | undefined {
    return this.first;
  }

  /** The most CPUs that its jobs have lately held at once, which shows a limit on them. */
  peakCpus(nowMs: number): number {
    const { peakCpus, peakMs } = this.past;
    return peakCpus / 2 ** (Math.max(0, nowMs - peakMs) / PEAK_HALF_LIFE_MS);
  }

  onSubmit(job: SeenJob): void {
    this.past.lastSubmitMs = Math.max(this.past.lastSubmitMs, job.submitMs);
    this.pendingCpus += job.request.cpus;
    this.waiting.add(job);
    if (this.first) return;
    this.rest = this.waiting.values();
    this.first = this.rest.next().value;
  }

  onStart(job: SeenJob, nowMs: number): void {
    const { past } = this;
    this.stopWaiting(job);
    this.running++;
    this.runningCpus += job.request.cpus;
    if (nowMs <= this.countedMs) return;
    past.lastStartMs = Math.max(past.lastStartMs, nowMs);
    past.lastWait = scaled(nowMs - job.submitMs);
    past.longestWait = Math.max(past.longestWait, past.lastWait);
    past.starts++;
    past.quickWait = blend(past.quickWait, past.lastWait, RECENCY.quick, past.starts);
    past.slowWait = blend(past.slowWait, past.lastWait, RECENCY.slow, past.starts);
    if (nowMs - job.submitMs > IMMEDIATE_START_MS)
      past.queuedWait = blend(past.queuedWait, past.lastWait, RECENCY.slow, ++past.queued);
    if (this.runningCpus <= this.peakCpus(nowMs)) return;
    past.peakCpus = this.runningCpus;
    past.peakMs = nowMs;
  }

  onEnd(job: SeenJob, nowMs: number): void {
    const { past } = this;
    if (job.startMs === undefined) return this.stopWaiting(job);
    this.running--;
    this.runningCpus -= job.request.cpus;
    if (nowMs <= this.countedMs || nowMs < job.startMs) return;
    past.lastEndMs = Math.max(past.lastEndMs, nowMs);
    const share = Math.min(1, (nowMs - job.startMs) / job.request.limitMs);
    past.usedShare = blend(past.usedShare, share, RECENCY.quick, ++past.runs);
  }

  private stopWaiting(job: SeenJob): void {
    this.waiting.delete(job);
    this.pendingCpus -= job.request.cpus;
    if (job === this.first) this.first = this.rest!.next().value;
  }
}

/** A moving mean, which is a plain one while there are few values. */
function blend(mean: number, value: number, recency: number, count: number): number {
  return mean + Math.max(recency, 1 / count) * (value - mean);
}
