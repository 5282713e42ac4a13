import { MINUTE_MS } from '../../model/units.ts';
import type { Request } from './job-group.ts';
import type { Groups, SeenQueue } from './seen-queue.ts';

/** A job that has waited this long beside enough idle CPUs is kept back by something else. */
const KEPT_BACK_AFTER_MS = MINUTE_MS;

/** Some of the waiting jobs. */
export class Ahead {
  jobs = 0;
  cpus = 0;
  /** CPUs times limits. */
  work = 0;
  oldestMs = 0;

  add(jobs: number, { cpus, limitMs }: Request, ageMs: number): void {
    this.jobs += jobs;
    this.cpus += jobs * cpus;
    this.work += jobs * cpus * limitMs;
    this.oldestMs = Math.max(this.oldestMs, ageMs);
  }
}

/** What a job would find if it joined the queue now. */
export interface Situation {
  readonly request: Request;
  readonly nowMs: number;
  readonly groups: Groups;
  readonly cpus: number;
  readonly idleCpus: number;
  readonly hidesOthers: boolean;
  /** The usual wait of other people's jobs that had to queue, where only that is reported. Otherwise 0. */
  readonly othersWaitMs: number;
  readonly all: Ahead;
  /** Those that would take the idle CPUs, or for which they are being saved. */
  readonly competing: Ahead;
  /** Those with no more CPUs than this job. */
  readonly narrower: Ahead;
  /** Those with no more CPUs and no longer a limit. If they wait, so should this job. */
  readonly smaller: Ahead;
  readonly own: Ahead;
  readonly ownSmaller: Ahead;
  readonly series: Ahead;
  readonly ownRunningCpus: number;
  /** CPUs times likely run times, of all the waiting jobs. */
  readonly likelyWork: number;
  /** By the limits of the running jobs, how long until there is room: for this job, */
  readonly roomMs: number;
  /** for the job that has waited longest, */
  readonly headRoomMs: number;
  /** and for this job after all the waiting ones. */
  readonly turnMs: number;
  /** Whether the job fits the idle CPUs, and would not delay the one that has waited longest. */
  readonly canBackfill: boolean;
}

/** How the user's other jobs will differ from those that are listed. */
export interface Added {
  /** These are taken to be in jobs like the one asked about. If it is negative, jobs will have left. */
  readonly cpus: number;
  readonly waitedMs: number;
}

export function situationOf(
  queue: SeenQueue,
  request: Request,
  nowMs: number,
  added: Added = { cpus: 0, waitedMs: 0 },
): Situation {
  const groups = queue.groupsOf(request);
  const { pendingCpus, runningCpus } = groups.user;
  const addedCpus = added.cpus;
  const leftPending = Math.max(0, Math.min(1, 1 + addedCpus / (pendingCpus || 1)));
  const ownRunningCpus = Math.max(0, runningCpus + Math.min(0, pendingCpus + addedCpus));
  const idleCpus = queue.idleCpus + runningCpus - ownRunningCpus;

  const [all, competing, narrower, smaller, own, ownSmaller, series] = Array.from(
    { length: 7 },
    () => new Ahead(),
  ) as [Ahead, Ahead, Ahead, Ahead, Ahead, Ahead, Ahead];
  let [likelyWork, headCpus] = [0, 0];
  const count = (jobs: number, other: Request, ageMs: number, usedShare: number) => {
    if (jobs <= 0) return;
    const isNarrower = other.cpus <= request.cpus;
    const isSmaller = isNarrower && other.limitMs <= request.limitMs;
    likelyWork += jobs * other.cpus * other.limitMs * usedShare;
    all.add(jobs, other, ageMs);
    if (other.cpus > idleCpus || ageMs < KEPT_BACK_AFTER_MS) {
      if (ageMs >= competing.oldestMs) headCpus = other.cpus;
      competing.add(jobs, other, ageMs);
    }
    if (isNarrower) narrower.add(jobs, other, ageMs);
    if (isSmaller) smaller.add(jobs, other, ageMs);
    if (other.user !== request.user) return;
    own.add(jobs, other, ageMs);
    if (isSmaller) ownSmaller.add(jobs, other, ageMs);
    if (other.cpus === request.cpus && other.limitMs === request.limitMs)
      series.add(jobs, other, ageMs);
  };
  for (const { request: other, pending, oldestSubmitMs, usedShare } of queue.waiting) {
    const jobs = other.user === request.user ? pending * leftPending : pending;
    count(jobs, other, nowMs - oldestSubmitMs, usedShare);
  }
  count(addedCpus / request.cpus, request, added.waitedMs, groups.series.usedShare);

  const whenFree = (wantedCpus: number) => {
    let [freeCpus, atMs] = [idleCpus, nowMs];
    const { holders } = queue;
    for (let at = 0; at < holders.length && freeCpus < wantedCpus; at++) {
      freeCpus += holders[at]!.cpus;
      atMs = holders[at]!.untilMs;
    }
    return { inMs: Math.max(0, atMs - nowMs), leftCpus: freeCpus - wantedCpus };
  };
  const head = whenFree(headCpus);
  const turn = whenFree(competing.cpus + request.cpus);
  // Waiting jobs that do not all fit at once must also run before this one.
  const overflow = Math.min(1, Math.max(0, -turn.leftCpus) / (competing.cpus || 1));
  return {
    request,
    nowMs,
    groups,
    cpus: Math.max(queue.cpus, request.cpus),
    idleCpus,
    hidesOthers: queue.hidesOthers,
    othersWaitMs: queue.othersWaitMs,
    all,
    competing,
    narrower,
    smaller,
    own,
    ownSmaller,
    series,
    ownRunningCpus,
    likelyWork,
    roomMs: whenFree(request.cpus).inMs,
    headRoomMs: head.inMs,
    turnMs:
      turn.inMs + (overflow && competing.work / Math.max(1, Math.min(queue.cpus, competing.cpus))),
    canBackfill:
      request.cpus <= idleCpus && (request.limitMs <= head.inMs || request.cpus <= head.leftCpus),
  };
}
