import type { Entry } from './entry.ts';
import type { Job, Run } from '../policy.ts';
import { asPoolState } from './pool.ts';
import type { State } from './state.ts';

/**
 * Jobs that are lined up behind a running one, to take its CPUs in turn with no round between. Only
 * those at the head of the queue qualify, and only if they ask for just what their leader did. Each
 * inherits its leader's times, so what was promised around the leader still holds.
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
    const { pool, price, rationale, startMs, firmEndMs } = job.leader!;
    this.state.occupy(job, pool, { ...rationale, price }, startMs, firmEndMs);
  }

  /** Its turn never came, so it has its old place in the queue again. */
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
    a.gpus === b.gpus
  );
}
