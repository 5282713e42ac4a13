import type { Engine } from '../../engine/engine.ts';
import type { Run } from '../../engine/policy.ts';
import type { SiteSpec } from '../../model/grid.ts';
import { hasForeignQueue, isLocal } from '../../sites/kinds.ts';
import { neverBegan, type EndReport, type Launch, type Site } from '../../sites/site.ts';
import type { SchedulerParts } from '../broker.ts';
import { rejectIfUnfit, reviewAttempt } from './review.ts';
import type { News } from './inbox.ts';
import { attemptFor, launchFor } from './launch.ts';
import { OfferOutcomes } from './offer-outcomes.ts';
import {
  chargedMs,
  hasBegun,
  outcomeOf,
  outOfBudget,
  reasonFor,
  refusedEverywhere,
  setbacksAfter,
  withRefusal,
  type Conclusion,
} from './outcome.ts';
import { Series } from './series.ts';
import { specOf } from '../engine-specs.ts';
import {
  waitsAtSite,
  type AttemptRecord,
  type JobRecord,
  type NewAttempt,
  type StopOutcome,
} from '../store/records.ts';

type Phase = Pick<JobRecord, 'phase' | 'phaseReason'>;

const RUNNING: Phase = { phase: 'running', phaseReason: null };
const JUST_SENT: Phase = { phase: 'pending', phaseReason: 'just sent' };

const NO_ENDS = { anyEnded: false, anyLate: false };

export interface AttemptsContext extends SchedulerParts {
  readonly engine: Engine;
  /** Runs an action once the step is on disk. Sites are told only of what is stored. */
  readonly afterCommit: (action: () => void) => void;
}

/** The attempts that are out at sites, from launch to end. Every method runs within a step. */
export class Attempts {
  /** The running jobs whose records have changed since the engine took them in. */
  readonly outdated = new Set<string>();
  /** The attempts at sites, by job id. */
  private readonly running = new Map<string, NewAttempt>();
  /** The attempts that were given up, by tag. Any result that they bring is discarded. */
  private readonly abandoned = new Map<string, NewAttempt>();
  private readonly series: Series;
  private readonly offers: OfferOutcomes;
  private ends = NO_ENDS;

  constructor(private readonly context: AttemptsContext) {
    this.series = new Series(context);
    this.offers = new OfferOutcomes(context);
  }

  /** Follows again what the store says is out at the sites. */
  recover(running: readonly AttemptRecord[]): void {
    for (const attempt of running) {
      const { phase, nextNeeds } = this.context.store.job(attempt.jobId)!;
      const ended = phase === 'delivering';
      this.running.set(attempt.jobId, ended ? { ...attempt, gpuSlots: [] } : attempt);
      this.follow(attempt);
      if (attempt.stopAs) this.tell(attempt, (site) => site.stop(attempt.tag));
      else if (nextNeeds) this.recall(attempt.jobId);
    }
    const { attempts } = this.context.store;
    for (const attempt of attempts.leftOver('job')) this.abandon(attempt);
    for (const attempt of attempts.leftOver('files'))
      if (this.context.fleet.driver(attempt)) this.forget(attempt);
  }

  launch(run: Run): void {
    const { store, access, inbox, policy } = this.context;
    const { site: spec } = run.pool;
    const job = store.job(run.job.id)!;
    const directory = access.directoryAt(spec, job);
    const attempt = attemptFor(job, run, { policy: policy.name, directory }, this.running.values());
    const leader = this.open(job, attempt, spec, spec.foreignQueue ? JUST_SENT : RUNNING);
    const following: Phase = { phase: 'following', phaseReason: `behind job ${job.id}` };
    const followers = this.series
      .lineUp(run, { job, attempt })
      .map((next) => this.open(next.job, next.attempt, spec, following));
    this.tell(attempt, (site) => {
      if (followers.length > 0) site.startSeries?.(leader, followers);
      else site.start(leader);
      for (const { tag } of [leader, ...followers]) inbox.followed.add(tag);
    });
  }

  stop(id: string, outcome: StopOutcome): void {
    const { store } = this.context;
    const attempt = store.attempts.latest(store.job(id)!)!;
    // A policy's wish to move a job must not undo its user's cancel.
    if (attempt.stopAs !== 'cancelled') store.attempts.requestStop(attempt, outcome);
    this.tell(attempt, (site) => site.stop(attempt.tag));
  }

  withdraw(id: string): void {
    const attempt = this.running.get(id)!;
    this.tell(attempt, (site) => site.withdraw?.(attempt.tag));
  }

  /** As `withdraw`, for a job that its user has changed. */
  recall(id: string): void {
    this.outdated.add(id);
    this.withdraw(id);
  }

  takeNews(nowMs: number): void {
    const { store, inbox, afterCommit } = this.context;
    if (inbox.byTag.size === 0) return;
    const taken = [...inbox.byTag];
    afterCommit(() => {
      for (const [tag, news] of taken) if (inbox.byTag.get(tag) === news) inbox.byTag.delete(tag);
    });
    for (const attempt of this.running.values()) {
      const news = inbox.byTag.get(attempt.tag);
      if (!news) continue;
      if (news.batchJob) store.attempts.setBatchJob(attempt, news.batchJob);
      if (this.series.takeNews(attempt, news, nowMs) === 'handed back') {
        this.running.delete(attempt.jobId);
      } else {
        this.progress(attempt, news, nowMs);
        if ((news.released ?? news.undelivered) && !news.end)
          this.release(attempt, news.undelivered?.reason ?? null, nowMs);
        if (!news.end) continue;
        this.end(attempt, this.corrected(attempt, news.end), nowMs);
      }
      this.forget(attempt, news.end?.keep);
    }
    for (const attempt of this.abandoned.values()) {
      const end = inbox.byTag.get(attempt.tag)?.end;
      if (!end) continue;
      this.abandoned.delete(attempt.tag);
      this.forget(attempt, end.keep);
    }
  }

  /** Reviews the attempts at these sites, and gives up on those that are lost or have stalled. */
  review(sites: ReadonlySet<string>, nowMs: number): void {
    if (sites.size === 0) return;
    for (const attempt of this.running.values()) {
      if (!sites.has(attempt.site)) continue;
      this.offers.review(attempt);
      const detail = reviewAttempt(attempt, this.context, nowMs);
      if (!detail) continue;
      this.end(attempt, { how: 'lost', detail, mayRunOn: true }, nowMs);
      this.context.store.attempts.setLeftover(attempt, 'job');
      this.abandon(attempt);
    }
  }

  /** The outdated jobs that are queued again. */
  takeChanged(): string[] {
    const ids = [...this.outdated].filter((id) => !this.running.has(id));
    for (const id of ids) this.outdated.delete(id);
    return ids.filter((id) => this.context.engine.job(id));
  }

  /** Whether any attempt has ended since the last call, and any of those after a promised deadline. */
  takeEnds(): typeof NO_ENDS {
    const { ends } = this;
    this.ends = NO_ENDS;
    return ends;
  }

  private open(job: JobRecord, attempt: NewAttempt, site: SiteSpec, phase: Phase): Launch {
    const { store, logDirectory } = this.context;
    store.attempts.add(attempt);
    store.updateJob(job.id, {
      state: 'running',
      attempt: attempt.number,
      reason: null,
      reservation: null,
      ...phase,
    });
    this.running.set(job.id, attempt);
    this.debug(attempt, `goes to ${attempt.site}/${attempt.pool}`);
    return launchFor(job, attempt, site, store, logDirectory);
  }

  /**
   * Notes that the command has ended. Its CPUs are free, but the job ends only when its result and outputs are here.
   * @param holdUp is what keeps its outputs from coming, if anything does.
   */
  private release(attempt: NewAttempt, holdUp: string | null, nowMs: number): void {
    const { store, engine, fleet, log, afterCommit } = this.context;
    const { jobId: id } = attempt;
    const { phase, phaseReason } = store.job(id)!;
    if (phase !== 'delivering' || (holdUp && holdUp !== phaseReason))
      store.updateJob(id, { phase: 'delivering', phaseReason: holdUp });
    if (holdUp && (phase !== 'delivering' || !phaseReason))
      afterCommit(() => log.warn({ job: id }, `job ${id} has ended, but ${holdUp}`));
    if (phase === 'delivering') return;
    engine.onRelease(id, nowMs);
    fleet.faults.onStarted(attempt.site, attempt.startedMs);
    this.running.set(id, { ...attempt, gpuSlots: [] });
  }

  private progress(attempt: NewAttempt, { begunMs, pending }: News, nowMs: number): void {
    const { store, engine } = this.context;
    if (begunMs === undefined && pending === undefined) return;
    const job = store.job(attempt.jobId)!;
    if (!waitsAtSite(job)) return;
    if (begunMs !== undefined) {
      store.attempts.begin(attempt, begunMs);
      store.updateJob(job.id, { ...RUNNING, nextNeeds: null });
      engine.onBegin(job.id, begunMs, nowMs);
      this.offers.onBegin(attempt, begunMs);
    } else if (pending !== job.phaseReason) {
      store.updateJob(job.id, { phaseReason: pending });
    }
  }

  /** Corrects a report of "unstarted" for a job that was seen to begin, which a site gives after losing its records. */
  private corrected({ jobId, site, kind }: NewAttempt, report: EndReport): EndReport {
    const seenToBegin = () =>
      hasForeignQueue({ kind }) && !waitsAtSite(this.context.store.job(jobId)!);
    return report.how === 'unstarted' && seenToBegin()
      ? { how: 'lost', detail: `the site ${site} has no record of it any more` }
      : report;
  }

  private end(attempt: NewAttempt, report: Conclusion, nowMs: number): void {
    const { store, engine, fleet } = this.context;
    const job = store.job(attempt.jobId)!;
    const recorded = store.attempts.latest(job)!;
    const failedStart = this.noteStart(job, attempt, report, nowMs);
    const nowhere = recorded.stopAs !== 'cancelled' && failedStart?.nowhere;
    const outcome = nowhere ? 'failed' : outcomeOf(report, recorded.stopAs);
    const { endedMs = nowMs, exitCode = null, usage = null } = report;
    const { startedMs = hasBegun(report, job) ? recorded.startedMs : endedMs } = report;
    const ranMs = chargedMs(report, recorded, job, nowMs);
    // With no driver the first attempt cannot be stopped, so a second would run beside it.
    const setbacks =
      !nowhere && fleet.driver(attempt) && setbacksAfter(job, recorded, outcome, ranMs);
    if (setbacks && setbacks.timeouts !== job.setbacks?.timeouts) this.outdated.add(job.id);
    const wanted = setbacks ? 'requeued' : outcome;
    const givenCpus = recorded.batchJob?.cpus;
    const { run, cost, outcome: granted } = engine.onEnd(job.id, wanted, nowMs, ranMs, givenCpus);
    const fate = setbacks && granted !== 'requeued' ? outcome : granted;
    if (fate === 'requeued' && outcome === 'lost' && run) engine.avoid(job.id, run.pool);
    this.running.delete(job.id);
    const isLate = job.promise !== null && endedMs > (job.needs.deadlineMs ?? Infinity);
    this.ends = { anyEnded: true, anyLate: this.ends.anyLate || isLate };
    this.offers.onEnd(attempt, report, outcome, nowMs);
    if (run && !neverBegan(report)) this.series.onEnd(run.pool, ranMs);

    const reason = reasonFor(outcome, report, run);
    store.attempts.end(attempt, { startedMs, endedMs, outcome, exitCode, reason, usage });
    store.updateJob(job.id, {
      ...(fate === 'requeued'
        ? {
            state: 'queued',
            reason: failedStart ? `it could not start at ${attempt.site}: ${reason ?? ''}` : null,
            finishedMs: null,
          }
        : {
            state: fate,
            reason: nowhere || (granted === wanted ? reason : outOfBudget(reason)),
            finishedMs: endedMs,
          }),
      phase: null,
      phaseReason: null,
      ...(job.nextNeeds && fate !== 'requeued' && { nextNeeds: null }),
      setbacks: setbacks || (failedStart?.setbacks ?? job.setbacks),
      // Rounding in the sum must not carry it past the budget.
      cost: Math.max(job.cost, Math.min(job.cost + cost, job.needs.budget ?? Infinity)),
    });
    this.debug(attempt, `ended as ${outcome}${reason ? `: ${reason}` : ''}`, { outcome, exitCode });
    if (fate === 'requeued') rejectIfUnfit(job.id, this.context, nowMs);
  }

  /**
   * Tells the fleet whether the site could start the job. If it could not, returns the job's new
   * setbacks, and why it has nowhere left to go, if it has not.
   */
  private noteStart(job: JobRecord, attempt: NewAttempt, report: EndReport, nowMs: number) {
    const { engine, fleet, access } = this.context;
    const { site, startedMs } = attempt;
    const { how, detail = 'no cause was given' } = report;
    if (how === 'exited' || how === 'limit') fleet.faults.onStarted(site, startedMs);
    if (how !== 'site-fault' && how !== 'refused') return undefined;

    if (how === 'site-fault' && fleet.faults.onFailedStart(site, job.id, detail, nowMs) === 'site')
      return { setbacks: job.setbacks };
    const setbacks = withRefusal(job, attempt, detail);
    this.outdated.add(job.id);
    const fitsNoPool = engine.whyNoPool(specOf({ ...job, setbacks }, access.of(job)));
    return { setbacks, nowhere: fitsNoPool && refusedEverywhere(setbacks) };
  }

  private abandon(attempt: NewAttempt): void {
    if (!this.context.fleet.driver(attempt)) return;
    this.abandoned.set(attempt.tag, attempt);
    this.follow(attempt);
    this.tell(attempt, (site) => site.abandon(attempt.tag));
  }

  private follow(attempt: NewAttempt): void {
    const { store, fleet, inbox, logDirectory, afterCommit } = this.context;
    const { tag, site: name, startedMs } = attempt;
    afterCommit(() => {
      if (inbox.followed.has(tag)) return;
      const driver = fleet.driver(attempt);
      const site = fleet.grid.sites.find((spec) => spec.name === name);
      const job = store.job(attempt.jobId)!;
      if (driver) driver.recover(launchFor(job, attempt, site, store, logDirectory), startedMs);
      else inbox.listener.onEnd(tag, { how: 'lost', detail: `the site ${name} left the grid` });
      inbox.followed.add(tag);
    });
  }

  /** @param keep whether the site has the only copy of the attempt's outputs. */
  private forget(attempt: NewAttempt, keep = false): void {
    const { store, fleet, inbox, cleanup, afterCommit } = this.context;
    afterCommit(() => inbox.followed.delete(attempt.tag));
    // What a site that has left the grid holds was never fetched, so it is not removed if the site returns.
    const kept = keep || !fleet.driver(attempt);
    if (!isLocal(attempt)) store.attempts.setLeftover(attempt, kept ? null : 'files');
    if (!kept) this.tell(attempt, (site) => cleanup.remove(site, attempt));
  }

  private debug({ jobId: job, number, site, pool }: NewAttempt, event: string, fields = {}): void {
    const { log, afterCommit } = this.context;
    if (!log.isLevelEnabled('debug')) return;
    afterCommit(() =>
      log.debug(
        { job, attempt: number, site, pool, ...fields },
        `attempt ${number} of job ${job} ${event}`,
      ),
    );
  }

  private tell(attempt: NewAttempt, action: (site: Site) => void): void {
    const site = this.context.fleet.driver(attempt);
    if (site) this.context.afterCommit(() => action(site));
  }
}
