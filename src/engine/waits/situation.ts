import { MINUTE_MS } from '../../model/units.ts';
import { usedShareOf, type Groups, type Request } from './job-group.ts';
import { Plan } from './plan.ts';
import type { SeenQueue } from './seen-queue.ts';

/** A job that has waited this long beside enough idle CPUs is kept back by something else, or by a larger job. */
const KEPT_BACK_AFTER_MS = MINUTE_MS;
/** Only so many of the oldest requests are placed in a plan, which bounds the time that a forecast takes. */
const MOST_PLANNED = 100;

/** How things will differ from the listing when a job is submitted. */
export interface Added {
  /** The user's further CPUs, which are taken to be in jobs like this one. If it is negative, jobs will have left. */
  readonly cpus: number;
  /** How long those jobs have waited. */
  readonly waitedMs: number;
  /** How long from now that will be. */
  readonly inMs?: number;
  /** The wait that a partner once offered for the job, which shows how long its queue is. */
  readonly offeredMs?: number | undefined;
}

/** The waiting jobs that have one request. */
interface Waiting {
  readonly request: Request;
  readonly jobs: number;
  /** Of the oldest. */
  readonly waitedMs: number;
  readonly likelyMs: number;
}

/** A sum over some of the waiting jobs. */
export interface Ahead {
  readonly jobs: number;
  readonly cpus: number;
  /** CPUs times likely run times. */
  readonly work: number;
  readonly oldestMs: number;
}

/** What a job would find if it joined the queue now. */
export interface Situation extends Pick<SeenQueue, 'cpus' | 'hidesOthers' | 'othersWaitMs'> {
  readonly request: Request;
  readonly nowMs: number;
  readonly groups: Groups;
  readonly idleCpus: number;
  readonly ownRunningCpus: number;
  readonly all: Ahead;
  /** Those that would take the idle CPUs, or for which they are being saved. */
  readonly competing: Ahead;
  /** Those with no more CPUs than this job. */
  readonly narrower: Ahead;
  /** Those with no more CPUs and no longer a limit. If they wait, so should this job. */
  readonly smaller: Ahead;
  readonly own: Ahead;
  readonly ownSmaller: Ahead;
  readonly repeats: Ahead;
  /** When the job would start if every job ran to its limit: were none waiting, */
  readonly roomMs: number;
  /** were only the oldest of the competing jobs, */
  readonly backfillMs: number;
  /** and behind them all. */
  readonly turnMs: number;
  /** When it would start behind them all, if each took its usual time. */
  readonly likelyTurnMs: number;
  /** When it would start if its user could hold no more CPUs than now. */
  readonly ownTurnMs: number;
}

type Freed = ReturnType<typeof Plan.freedBy>;

/** Works out situations in one queue. */
export class Situations {
  /** What running jobs will free, by user, and everyone's under `undefined`. A burst of forecasts shares these. */
  private readonly freed = new Map<string | undefined, Freed>();
  private freedAsOf = { nowMs: NaN, turnover: 0 };

  constructor(private readonly queue: SeenQueue) {}

  of(request: Request, nowMs: number, added: Added = { cpus: 0, waitedMs: 0 }): Situation {
    const { queue } = this;
    const { hidesOthers } = queue;
    const othersWaitMs = Math.max(queue.othersWaitMs, added.offeredMs ?? 0);
    const groups = visibleGroups(queue.groupsOf(request), hidesOthers);
    const { pendingCpus, runningCpus } = groups.user;
    const endedCpus = Math.min(runningCpus, Math.max(0, -added.cpus - pendingCpus));
    const idleCpus = queue.idleCpus + endedCpus;
    const waiting = this.waitingBefore(request, groups, nowMs, added);
    const competing = waiting.filter(
      (each) => each.request.cpus > idleCpus || each.waitedMs < KEPT_BACK_AFTER_MS,
    );
    const narrower = waiting.filter((each) => each.request.cpus <= request.cpus);
    const smaller = narrower.filter((each) => each.request.limitMs <= request.limitMs);
    const isOwn = (each: Waiting) => each.request.user === request.user;
    const isRepeat = ({ request: { cpus, limitMs } }: Waiting) =>
      cpus === request.cpus && limitMs === request.limitMs;
    const own = waiting.filter(isOwn);

    const freed = this.freedBy(hidesOthers ? request.user : undefined, nowMs);
    const byLimits = freed.byLimits.plus(idleCpus);
    const startAfter = (others: readonly Waiting[], plan: Plan, isLikely = false) => {
      for (const { request: other, jobs, likelyMs } of others.slice(0, MOST_PLANNED))
        plan.place(jobs, other.cpus, isLikely ? likelyMs : other.limitMs);
      return plan.startMs(request.cpus, request.limitMs);
    };
    const head = competing.slice(0, 1).map((each) => ({ ...each, jobs: 1 }));
    const ownCpus = runningCpus > 0 ? 0 : Math.max(request.cpus, groups.user.peakCpus(nowMs));
    return {
      request,
      nowMs,
      groups,
      cpus: Math.max(queue.cpus, request.cpus),
      hidesOthers,
      othersWaitMs,
      idleCpus,
      ownRunningCpus: runningCpus - endedCpus,
      all: sumOf(waiting),
      competing: sumOf(competing),
      narrower: sumOf(narrower),
      smaller: sumOf(smaller),
      own: sumOf(own),
      ownSmaller: sumOf(smaller.filter(isOwn)),
      repeats: sumOf(own.filter(isRepeat)),
      roomMs: startAfter([], byLimits),
      backfillMs: startAfter(head, byLimits.plus(0)),
      turnMs: startAfter(waiting, byLimits),
      likelyTurnMs: startAfter(waiting, freed.likely.plus(idleCpus), true),
      ownTurnMs: startAfter(own, this.freedBy(request.user, nowMs).likely.plus(ownCpus), true),
    };
  }

  /** Oldest first. */
  private waitingBefore(request: Request, groups: Groups, nowMs: number, added: Added): Waiting[] {
    const ownShareLeft = Math.min(1, 1 + added.cpus / (groups.user.pendingCpus || 1));
    const waiting: Waiting[] = [];
    const add = (other: Request, ofOther: Groups, jobs: number, waitedMs: number) => {
      const likelyMs = Math.max(1, other.limitMs * usedShareOf(ofOther));
      if (jobs > 0) waiting.push({ request: other, jobs, waitedMs, likelyMs });
    };
    for (const { oldest, pending } of this.queue.waiting) {
      const isOwn = oldest!.request.user === request.user;
      const jobs = isOwn ? Math.round(pending * ownShareLeft) : pending;
      if (isOwn || !this.queue.hidesOthers)
        add(oldest!.request, oldest!.groups, jobs, nowMs - oldest!.submitMs);
    }
    add(request, groups, added.cpus / request.cpus, added.waitedMs);
    return waiting.sort((a, b) => b.waitedMs - a.waitedMs);
  }

  private freedBy(user: string | undefined, nowMs: number): Freed {
    const { running, turnover } = this.queue;
    if (this.freedAsOf.nowMs !== nowMs || this.freedAsOf.turnover !== turnover) this.freed.clear();
    this.freedAsOf = { nowMs, turnover };
    if (!this.freed.has(user)) {
      const jobs =
        user === undefined ? running : [...running].filter((job) => job.request.user === user);
      this.freed.set(user, Plan.freedBy(jobs, nowMs));
    }
    return this.freed.get(user)!;
  }
}

/** Where others' jobs are hidden, a model may still learn from a history that shows them, but must not lean on them. */
function visibleGroups(groups: Groups, hidesOthers: boolean): Groups {
  const { user, repeats } = groups;
  return hidesOthers
    ? { all: user, user, queue: user, width: user, shape: repeats, repeats }
    : groups;
}

function sumOf(waiting: readonly Waiting[]): Ahead {
  const sum = { jobs: 0, cpus: 0, work: 0, oldestMs: Math.max(0, waiting[0]?.waitedMs ?? 0) };
  for (const { request, jobs, likelyMs } of waiting) {
    sum.jobs += jobs;
    sum.cpus += jobs * request.cpus;
    sum.work += jobs * request.cpus * likelyMs;
  }
  return sum;
}
