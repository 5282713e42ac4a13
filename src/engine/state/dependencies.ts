import { isCleanup, kindOfDependency, type Result } from '../../model/dependencies.ts';
import type { Entry } from './entry.ts';
import { OrderedSet } from '../containers/ordered-set.ts';
import type { JobTable } from './job-table.ts';
import { OpenEnds } from './open-ends.ts';

interface ArrayState {
  readonly unfinished: Set<Entry>;
  /** Tasks that count against `maxRunning`: queued, assigned or running. */
  readonly active: Set<Entry>;
  /** Tasks that wait only for their turn, in order of arrival. */
  readonly throttled: OrderedSet<Entry>;
  /** The earliest time that a dependant has asked the tasks to finish by. */
  dueMs: number;
  /** Whether a task has failed since the last one arrived. */
  hasFailure: boolean;
  hasSkip: boolean;
  /** The dependencies of its dropped tasks that its cleanups have been given. */
  readonly passedOn: Set<string>;
}

/** A direct dependant that can no longer run. */
export interface Unrunnable {
  readonly job: Entry;
  readonly dependency: string;
  readonly result: Exclude<Result, 'completed'>;
  /** All that it was still waiting for. */
  readonly awaited: Iterable<string>;
}

/** What the end of one job means for others. */
interface Consequences {
  readonly ready: readonly Entry[];
  readonly unrunnable: readonly Unrunnable[];
}

type Changing = { [Key in keyof Consequences]: Consequences[Key][number][] };

interface End {
  readonly id: string;
  readonly result: Result;
}

type SetDue = (job: Entry, dueMs: number) => void;

/** How many jobs a round may pass deadlines on to. */
const PROPAGATION_STEPS = { perRound: 128, perArrival: 4 };

const NO_CONSEQUENCES: Consequences = { ready: [], unrunnable: [] };

/**
 * Tracks which jobs wait for which, and which tasks an array's `maxRunning` holds back. An array is one node
 * of the graph, so an array that depends on another needs one edge for each task, not one for each pair of
 * tasks.
 */
export class Dependencies {
  private readonly waiters = new Map<string, Set<Entry>>();
  private readonly awaited = new Map<Entry, Set<string>>();
  private readonly arrays = new Map<string, ArrayState>();
  /** Jobs with dependencies or dependants that have arrived since deadlines were last propagated. */
  private readonly arrivedInChains: Entry[] = [];
  /** Jobs whose due times are still to be passed on. `deferred` ones wait until `propagating` is empty. */
  private propagating: Entry[] = [];
  private deferred: Entry[] = [];

  readonly openEnds = new OpenEnds((id) => this.waitersOf(id));

  constructor(private readonly jobs: JobTable) {}

  /** No job waits for another. */
  get isEmpty(): boolean {
    return this.awaited.size === 0;
  }

  get isPropagating(): boolean {
    return this.propagating.length + this.deferred.length > 0;
  }

  /**
   * Returns whether the job may run at once.
   * @param awaited those of its dependencies that have yet to complete.
   */
  add(job: Entry, awaited = job.after): boolean {
    this.enter(job);
    if (awaited.length > 0 || this.waiters.has(job.id)) this.arrivedInChains.push(job);
    // A task that is changed or retried arrives after its array's dependants.
    job.dueMs = Math.min(job.dueMs, this.arrayOf(job)?.dueMs ?? Infinity);
    if (awaited.length === 0) return this.takeTurn(job);
    this.awaited.set(job, new Set(awaited));
    for (const id of awaited) this.addWaiter(id, job);
    return false;
  }

  /** Adds a job that is running or ready, and so has had its turn. */
  addActive(job: Entry): void {
    this.enter(job);
    this.arrayOf(job)?.active.add(job);
  }

  remove(job: Entry, result: Result): Consequences {
    this.openEnds.delete(job);
    if (this.waiters.size === 0 && !job.array) return NO_CONSEQUENCES;
    this.detach(job);
    const consequences: Changing = { ready: this.passTurns(job), unrunnable: [] };
    const end = { id: job.id, result };
    this.settle(job.id, end, result, consequences);
    const array = this.arrayOf(job);
    if (!job.array || !array) return consequences;
    const isNews = result === 'failed' ? !array.hasFailure : result === 'skipped' && !array.hasSkip;
    array.hasFailure ||= result === 'failed';
    array.hasSkip ||= result === 'skipped';
    if (array.unfinished.size === 0) {
      this.arrays.delete(job.array.id);
      this.settle(job.array.id, end, array.hasFailure ? 'failed' : 'completed', consequences);
    } else if (isNews) this.settle(job.array.id, end, undefined, consequences);
    return consequences;
  }

  /** Removes a waiting job without affecting its dependants, because it is about to be added again. */
  detach(job: Entry): void {
    this.openEnds.delete(job);
    this.stopWaiting(job);
    const array = this.arrayOf(job);
    array?.unfinished.delete(job);
    array?.throttled.delete(job);
    array?.active.delete(job);
  }

  /** Returns what the job was waiting for. */
  stopWaiting(job: Entry): Iterable<string> {
    const awaited = this.awaited.get(job) ?? [];
    for (const id of awaited) {
      const waiters = this.waiters.get(id);
      if (waiters?.delete(job) && waiters.size === 0) this.waiters.delete(id);
    }
    this.awaited.delete(job);
    return awaited;
  }

  /**
   * Has the cleanups of a job that is about to be dropped wait for its unfinished dependencies. Otherwise
   * one could remove the files of jobs that still run.
   */
  passOn(job: Entry, ids: readonly string[]): void {
    this.extendCleanups(job.id, ids);
    const array = this.arrayOf(job);
    if (!job.array || !array) return;
    // Whole arrays, so that the work does not grow with each pair of tasks.
    const wholes = ids.map((id) => this.jobs.get(id)?.array?.id ?? id);
    const news = wholes.filter((id) => !array.passedOn.has(id));
    for (const id of news) array.passedOn.add(id);
    this.extendCleanups(job.array.id, news);
  }

  /** Gives any free turns in the job's array to the tasks that wait for one, and returns those. */
  passTurns(job: Entry): Entry[] {
    const { throttled } = this.arrayOf(job) ?? {};
    const ready = [];
    for (let next = throttled?.first; next && this.takeTurn(next); next = throttled?.first)
      ready.push(next);
    return ready;
  }

  /** Forgets that tasks of the array have failed, since they are run again. */
  onRetried(arrayId: string): void {
    const array = this.arrays.get(arrayId);
    if (!array) return;
    array.hasFailure = array.hasSkip = false;
    array.passedOn.clear();
  }

  awaitedIds(job: Entry): readonly string[] {
    return [...(this.awaited.get(job) ?? [])];
  }

  /** The jobs that an awaited id stands for. None, if it has yet to arrive. */
  jobsNamed(id: string): Iterable<Entry> {
    const job = this.jobs.get(id);
    return job ? [job] : (this.arrays.get(id)?.unfinished ?? []);
  }

  /** Whether the job, or a task of the array, has arrived and not ended. */
  isUnfinished(id: string): boolean {
    return this.jobs.get(id) !== undefined || (this.arrays.get(id)?.unfinished.size ?? 0) > 0;
  }

  dependantsOf(job: Entry): readonly Entry[] {
    const ofArray = job.array && this.waiters.get(job.array.id);
    return [...(this.waiters.get(job.id) ?? []), ...(ofArray ?? [])];
  }

  /** The jobs that wait for these, directly or not, in order of arrival. */
  allWaitingFor(jobs: readonly Entry[]): Entry[] {
    const namesOf = ({ id, array }: Entry) => [id, array?.id ?? id];
    const ids = new Set(jobs.flatMap(namesOf));
    const found = new Set<Entry>();
    for (const id of ids) {
      for (const waiter of this.waitersOf(id)) {
        found.add(waiter);
        for (const name of namesOf(waiter)) ids.add(name);
      }
    }
    return [...found].sort((a, b) => a.sequence - b.sequence);
  }

  isAwaited(id: string): boolean {
    return this.waiters.has(id);
  }

  /** The jobs that name this job id or array id in `after`. */
  waitersOf(id: string): Iterable<Entry> {
    return this.waiters.get(id) ?? [];
  }

  /**
   * Brings forward the due times of new jobs' dependencies, so that the new jobs can meet their deadlines.
   * Starting from the latest arrival settles a whole chain in one pass. The work in a round is bounded, and
   * the rest is deferred.
   */
  propagateDeadlines(setDue: SetDue): void {
    if (this.arrivedInChains.length === 0 && !this.isPropagating) return;
    const steps =
      PROPAGATION_STEPS.perRound + PROPAGATION_STEPS.perArrival * this.arrivedInChains.length;
    let stepsLeft = steps;
    const left: Entry[] = [];
    for (let job = this.arrivedInChains.pop(); job; job = this.arrivedInChains.pop()) {
      for (const dependant of this.waiters.get(job.id) ?? [])
        if (latestStartMs(dependant) < job.dueMs) setDue(job, latestStartMs(dependant));
      const tightened = [job];
      stepsLeft = this.propagate(tightened, Math.max(1, stepsLeft), setDue);
      for (const other of tightened) left.push(other);
    }
    for (const job of left.reverse()) this.deferred.push(job);
    if (this.propagating.length === 0) [this.propagating, this.deferred] = [this.deferred, []];
    this.propagate(this.propagating, steps, setDue);
  }

  /** Passes due times on for at most `steps` jobs, and returns the steps left. Unfinished jobs stay in `tightened`. */
  private propagate(tightened: Entry[], steps: number, setDue: SetDue): number {
    for (; steps > 0 && tightened.length > 0; steps--) {
      const job = tightened.pop()!;
      const dueMs = latestStartMs(job);
      for (const id of this.awaited.get(job) ?? []) {
        const array = this.arrays.get(id);
        if (array && array.dueMs <= dueMs) continue;
        if (array) array.dueMs = dueMs;
        for (const dependency of this.jobsNamed(id)) {
          if (dependency.dueMs <= dueMs) continue;
          setDue(dependency, dueMs);
          if (this.awaited.has(dependency)) tightened.push(dependency);
        }
      }
    }
    return steps;
  }

  private addWaiter(id: string, job: Entry): void {
    this.waiters.set(id, (this.waiters.get(id) ?? new Set()).add(job));
  }

  private extendCleanups(droppedId: string, ids: readonly string[]): void {
    if (ids.length === 0) return;
    for (const waiter of this.waitersOf(droppedId)) {
      if (!isCleanup(kindOfDependency(waiter, droppedId))) continue;
      const awaited = this.awaited.get(waiter)!;
      for (const id of ids.filter((each) => !awaited.has(each))) {
        waiter.after = [...waiter.after, id];
        waiter.afterKinds = { ...waiter.afterKinds, [id]: 'afterAny' };
        awaited.add(id);
        this.addWaiter(id, waiter);
      }
      this.arrivedInChains.push(waiter);
    }
  }

  private enter(job: Entry): void {
    this.arrayOf(job)?.unfinished.add(job);
    this.openEnds.add(job);
  }

  /**
   * Tells the jobs that wait for `id` of an end.
   * @param whole how all that `id` stands for has ended, if it has. Until then only a task's end is known.
   */
  private settle(id: string, end: End, whole: Result | undefined, consequences: Changing): void {
    for (const waiter of this.waitersOf(id)) {
      const kind = kindOfDependency(waiter, id);
      const isSkipped = kind === 'afterFailure' && whole && whole !== 'failed';
      if (!isCleanup(kind) && end.result !== 'completed') {
        const awaited = this.stopWaiting(waiter);
        consequences.unrunnable.push({
          job: waiter,
          dependency: end.id,
          result: end.result,
          awaited,
        });
      } else if (isSkipped) {
        const awaited = this.stopWaiting(waiter);
        consequences.unrunnable.push({ job: waiter, dependency: id, result: 'skipped', awaited });
      } else if (whole) {
        const awaited = this.awaited.get(waiter);
        if (!awaited?.delete(id) || awaited.size > 0) continue;
        this.awaited.delete(waiter);
        if (this.takeTurn(waiter)) consequences.ready.push(waiter);
      }
    }
    if (whole) this.waiters.delete(id);
  }

  /** Returns whether the job may run under its array's `maxRunning`. If not, it waits for its turn, or for its user. */
  private takeTurn(job: Entry): boolean {
    if (job.hold) return false;
    const array = this.arrayOf(job);
    if (!array) return true;
    const isBehind = (array.throttled.first ?? job).sequence < job.sequence;
    if (isBehind || array.active.size >= (job.array?.maxRunning ?? Infinity)) {
      array.throttled.add(job, job.sequence);
      return false;
    }
    array.throttled.delete(job);
    array.active.add(job);
    return true;
  }

  private arrayOf({ array }: Entry): ArrayState | undefined {
    if (!array) return undefined;
    let state = this.arrays.get(array.id);
    if (state) return state;
    state = {
      unfinished: new Set(),
      active: new Set(),
      throttled: new OrderedSet(),
      dueMs: Infinity,
      hasFailure: false,
      hasSkip: false,
      passedOn: new Set(),
    };
    this.arrays.set(array.id, state);
    return state;
  }
}

function latestStartMs(job: Entry): number {
  return job.dueMs - (job.limitMs === Infinity ? 0 : job.limitMs);
}
