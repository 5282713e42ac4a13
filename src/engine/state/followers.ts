import type { Entry } from './entry.ts';
import type { Job, Run } from '../policy.ts';
import { asPoolState } from './pool.ts';
import type { State } from './state.ts';

/**
 * The jobs of a series: they wait behind a running job, the leader, and take its CPUs in turn with no round
 * between. Only jobs at the head of the queue that ask for the same as the leader qualify. Each inherits the
 * leader's start and firm end, so reservations are not affected.
 */
export class Followers {
  constructor(
    private readonly state: State,
    private readonly allowed: boolean,
  ) {}

  /** The job that could be lined up next behind a run that has just been started. */
  candidate({ job: leader, pool }: Run): Job | undefined {
    const { queue, ledger } = this.state;
    // A job that starts on a reservation may have used up the time allowed for its launch.
    if (!this.allowed || ledger.reservations.size > 0) return undefined;
    const job = queue.next();
    const qualifies =
      job &&
      hasNoTerms(leader) &&
      hasNoTerms(job) &&
      asksTheSame(job, leader) &&
      job.pools.includes(asPoolState(pool)) &&
      pool.transferMs(job) === pool.transferMs(leader);
    return qualifies ? job : undefined;
  }

  lineUp(id: string, leaderId: string): void {
    this.state.lineUp(this.entry(id), this.entry(leaderId).run!);
  }

  /** Whether the job is lined up, and has been neither begun nor handed back. */
  has(id: string): boolean {
    return this.entry(id).leader !== undefined;
  }

  onBegin(id: string): void {
    const job = this.entry(id);
    const { pool, held, price, rationale, startMs, firmEndMs, ended } = job.leader!;
    this.state.occupy(job, pool, { ...rationale, price }, startMs, firmEndMs, held).ended = ended;
  }

  /** Returns a follower that was never started to its old place in the queue. */
  onHandBack(id: string): void {
    this.state.ready(this.entry(id));
  }

  private entry(id: string): Entry {
    return this.state.jobs.get(id)!;
  }
}

function hasNoTerms({ dueMs, budget }: Job): boolean {
  return dueMs === Infinity && budget === Infinity;
}

function asksTheSame(a: Job, b: Job): boolean {
  return (
    a.user === b.user &&
    a.priority === b.priority &&
    a.limitMs === b.limitMs &&
    a.cpus === b.cpus &&
    a.memoryBytes === b.memoryBytes &&
    a.gpus === b.gpus &&
    a.request === b.request
  );
}
