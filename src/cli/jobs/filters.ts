import type { JobFilter } from '../../api/schemas.ts';
import { badInput } from '../../model/errors.ts';
import type { JobState } from '../../model/job.ts';
import { compareIds } from '../wait/id-order.ts';

export interface FilterFlags {
  readonly name?: string;
  readonly state?: JobState | 'held' | 'skipped';
  readonly user?: string;
}

export type Filter = Pick<JobFilter, 'id' | 'name' | 'user' | 'state' | 'held' | 'skipped'>;

/** One filter for each id, in the order of submission, such that no job matches two. */
export function filtersOf(ids: readonly string[], { name, state, user }: FilterFlags): Filter[] {
  const isFlag = state === 'held' || state === 'skipped';
  const filter: Filter = { name, user, ...(isFlag ? { [state]: true } : { state }) };
  if (ids.length === 0) return [filter];
  const named = new Set(ids.map(canonical));
  return [...named]
    .filter((id) => !id.includes('.') || !named.has(id.split('.')[0]!))
    .sort(compareIds)
    .map((id) => ({ ...filter, id }));
}

export function isFiltered(filter: Filter): boolean {
  return Object.values(filter).some((value: unknown) => value !== undefined);
}

function canonical(id: string): string {
  if (!/^\d{1,15}(\.\d{1,9})?$/.test(id))
    throw badInput(`"${id}" is not a job id, such as 12 or 12.3; to find a name, use --name`);
  return id.split('.').map(Number).join('.');
}
