import type { Entry } from './entry.ts';
import { OrderedSet } from '../containers/ordered-set.ts';

interface ArrayState {
  readonly unfinished: Set<Entry>;
  /** Tasks that count against `maxRunning`: queued, assigned or running. */
  readonly active: Set<Entry>;
  /** Tasks that wait only for their turn, oldest first. */
  readonly throttled: OrderedSet<Entry>;
  /** The earliest time that a dependant has asked the tasks to finish by. */
  dueMs: number;
}

/** What the end of one job means for others. */
interface Consequences {
  readonly ready: readonly Entry[];
  /** Direct dependants that can no longer run. */
  readonly unrunnable: readonly Entry[];
}

type SetDue = (job: Entry, dueMs: number) => void;

/** How far up their chains a round passes deadlines, in jobs. */
const PROPAGATION_STEPS = { perRound: 128, perArrival: 4 };

const NO_CONSEQUENCES: Consequences = { ready: [], unrunnable: [] };

/**
 * Tracks which jobs wait for which, and whose turn it is in an array. An array is one node of the
 * graph, so an array that follows another costs an edge a task and not an edge a pair of tasks.
 */
export class Dependencies {
  private readonly waiters = new Map<string, Set<Entry>>();
  private readonly awaited = new Map<Entry, Set<string>>();
  private readonly arrays = new Map<string, ArrayState>();
  /** Jobs in a chain that have arrived since deadlines were last spread. */
  private readonly arrivedInChains: Entry[] = [];
  /** Jobs whose due times have yet to be passed on: those being worked through, and those left since. */
  private propagating: Entry[] = [];
  private deferred: Entry[] = [];

  constructor(private readonly jobs: ReadonlyMap<string, Entry>) {}

  /** No job waits for another. */
  get isEmpty(): boolean {
    return this.awaited.size === 0;
  }

  get isPropagating(): boolean {
    return this.propagating.length + this.deferred.length > 0;
  }

  /** Returns whether the job may run at once. */
  add(job: Entry): boolean {
    this.arrayOf(job)?.unfinished.add(job);
    if (job.after.length > 0 || this.waiters.has(job.id)) this.arrivedInChains.push(job);
    if (job.after.length === 0) return this.takeTurn(job);
    this.awaited.set(job, new Set(job.after));
    for (const id of job.after) this.waiters.set(id, (this.waiters.get(id) ?? new Set()).add(job));
    return false;
  }

  addRunning(job: Entry): void {
    this.arrayOf(job)?.unfinished.add(job);
    this.arrayOf(job)?.active.add(job);
  }

  remove(job: Entry, completed: boolean): Consequences {
    if (this.waiters.size === 0 && !job.array) return NO_CONSEQUENCES;
    this.stopWaiting(job);
    const settledIds = [job.id];
    const ready: Entry[] = [];
    const array = this.arrayOf(job);
    if (job.array && array) {
      array.unfinished.delete(job);
      array.throttled.delete(job);
      const next = array.active.delete(job) ? array.throttled.first : undefined;
      if (next && this.takeTurn(next)) ready.push(next);
      if (array.unfinished.size === 0) this.arrays.delete(job.array.id);
      if (array.unfinished.size === 0 || !completed) settledIds.push(job.array.id);
    }

    const unrunnable: Entry[] = [];
    for (const id of settledIds) {
      for (const waiter of this.waiters.get(id) ?? []) {
        const awaited = this.awaited.get(waiter);
        if (!completed) {
          this.stopWaiting(waiter);
          unrunnable.push(waiter);
        } else if (awaited?.delete(id) && awaited.size === 0) {
          this.awaited.delete(waiter);
          if (this.takeTurn(waiter)) ready.push(waiter);
        }
      }
      this.waiters.delete(id);
    }
    return { ready, unrunnable };
  }

  /** Takes a waiting job out with no consequence for others, because it is about to be added again. */
  detach(job: Entry): void {
    this.stopWaiting(job);
    const array = this.arrayOf(job);
    array?.unfinished.delete(job);
    array?.throttled.delete(job);
    array?.active.delete(job);
  }

  awaitedIds(job: Entry): readonly string[] {
    return [...(this.awaited.get(job) ?? [])];
  }

  /** The jobs that an awaited id stands for. None, if it has yet to arrive. */
  jobsNamed(id: string): Iterable<Entry> {
    const job = this.jobs.get(id);
    return job ? [job] : (this.arrays.get(id)?.unfinished ?? []);
  }

  dependantsOf(job: Entry): readonly Entry[] {
    const ofArray = job.array && this.waiters.get(job.array.id);
    return [...(this.waiters.get(job.id) ?? []), ...(ofArray ?? [])];
  }

  isAwaited(id: string): boolean {
    return this.waiters.has(id);
  }

  /** The jobs that wait for this very id, whether a job's or an array's. */
  waitersOf(id: string): Iterable<Entry> {
    return this.waiters.get(id) ?? [];
  }

  /**
   * Passes new jobs' deadlines up their chains, so that what a job waits for is as urgent as it is.
   * The latest arrival goes first, which settles a whole chain in one walk. A chain that grows by a
   * job in each round would be walked in each, so what is far up is left for later rounds.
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

  /** Returns the steps that are left. If there are none, `tightened` keeps the jobs to go on from. */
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

  private takeTurn(job: Entry): boolean {
    const array = this.arrayOf(job);
    if (!array) return true;
    if (array.active.size >= (job.array?.maxRunning ?? Infinity)) {
      array.throttled.add(job);
      return false;
    }
    array.throttled.delete(job);
    array.active.add(job);
    return true;
  }

  private stopWaiting(job: Entry): void {
    for (const id of this.awaited.get(job) ?? []) {
      const waiters = this.waiters.get(id);
      if (waiters?.delete(job) && waiters.size === 0) this.waiters.delete(id);
    }
    this.awaited.delete(job);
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
    };
    this.arrays.set(array.id, state);
    return state;
  }
}

function latestStartMs(job: Entry): number {
  return job.dueMs - (job.limitMs === Infinity ? 0 : job.limitMs);
}
