/** What an update asks for, and what that means for one job. */
import { isDeepStrictEqual } from 'node:util';
import type { UpdateRequest } from '../../api/schemas.ts';
import { needsOf, type Needs } from '../../job-options/stored.ts';
import { DEFAULT_PRIORITY } from '../../model/job.ts';
import { kindOf } from '../../sites/kinds.ts';
import type { BrokerParts } from '../broker.ts';
import { withScriptNeeds } from '../scripts/request.ts';
import { waitsAtSite, type JobRecord, type Script } from '../store/records.ts';

/** These have no bearing on when a job ends. */
const NEUTRAL: readonly string[] = ['retries', 'requeue', 'signal'];
/** A reservation stands whatever these are. A likely promise may not. */
const WITHIN_RESERVATION = [...NEUTRAL, 'priority', 'env', 'setup'];
/** Only the broker acts on these, so they can change while a site has the job. */
const BROKERS_OWN = ['retries', 'requeue'];
/** A partner orders its queue by these. Every other site leaves them to the broker. */
const ORDERING = ['priority', 'deadlineMs'];

export interface JobUpdate {
  readonly job: JobRecord;
  readonly needs: Needs;
  /** The names of the needs that differ. */
  readonly changed: readonly string[];
}

/** @param tasks share any budget among the changes. */
export function updateOf(
  job: JobRecord,
  changes: UpdateRequest['changes'],
  { tasks, script }: { tasks: number; script: Script | null },
): JobUpdate {
  const before = job.nextNeeds ?? job.needs;
  const needs = withScriptNeeds(needsOf(changes, tasks, before), script, changes, before);
  // Stored needs have been through JSON, which leaves out what is undefined.
  const stored = JSON.parse(JSON.stringify(needs)) as Needs;
  const names = Object.keys({ ...before, ...stored }) as (keyof Needs)[];
  return {
    job,
    needs,
    changed: names.filter((name) => !isDeepStrictEqual(before[name], stored[name])),
  };
}

/** Whether the job can be changed where it is, though a site has it. */
export function canStayAtSite({ job, changed }: JobUpdate, { store }: BrokerParts): boolean {
  const waitsAtPartner = waitsAtSite(job) && kindOf(store.attempts.latest(job)!).isPartner;
  const free = waitsAtPartner ? BROKERS_OWN : [...BROKERS_OWN, ...ORDERING];
  return !job.nextNeeds && changed.every((name) => free.includes(name));
}

/** Whether the engine need not hear of it, so that the job stays just where it is in the queue. */
export function isNeutral({ changed }: JobUpdate): boolean {
  return changed.every((name) => NEUTRAL.includes(name));
}

/** @param anyLikely whether a likely promise rests on the job. */
export function leavesPromises({ job, needs, changed }: JobUpdate, anyLikely: boolean): boolean {
  const isRaised = (needs.priority ?? DEFAULT_PRIORITY) > (job.needs.priority ?? DEFAULT_PRIORITY);
  const harmless = anyLikely ? [...NEUTRAL, ...(isRaised ? ['priority'] : [])] : WITHIN_RESERVATION;
  return changed.every((name) => harmless.includes(name));
}
