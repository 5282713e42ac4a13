import { GridlarkError } from '../model/errors.ts';
import type { Caller } from './caller.ts';
import type { JobRecord } from './store/records.ts';
import type { JobQuery, Store } from './store/store.ts';

/** The jobs that one caller may see: all for the owner, and their own for a member. */
export class Lookup {
  constructor(
    private readonly store: Store,
    private readonly caller: Caller,
  ) {}

  list(query: Omit<JobQuery, 'member'>): JobRecord[] {
    return this.store.jobs({ ...query, member: this.caller.member ?? undefined });
  }

  /** The id as the engine knows it, with no leading zeros. Another's job is refused as an unknown one is. */
  canonicalId(id: string): string {
    const { store, caller } = this;
    const canonical = id.split('.').map(Number).join('.');
    const visible = caller.member === null || store.memberOf(canonical) === caller.member;
    if (visible && store.states(canonical).length > 0) return canonical;
    throw new GridlarkError('not-found', `there is no job ${id}; "gridlark jobs" lists them`);
  }

  /** A job, or all the tasks of an array. */
  find(id: string): JobRecord[] {
    return this.store.jobs({ id: this.canonicalId(id) });
  }

  /** In the order of submission, each once. */
  findAll(ids: readonly string[]): JobRecord[] {
    const jobs = new Map(ids.flatMap((id) => this.find(id)).map((job) => [job.id, job]));
    return [...jobs.values()].sort(
      (a, b) => a.submissionId - b.submissionId || (a.task ?? 0) - (b.task ?? 0),
    );
  }
}
