/** What was promised or stated about a job's deadline, and what came of it. */
import { isFinal } from '../../model/job.ts';
import type { JobRecord, Statement, StatedJob } from '../store/records.ts';

export type Verdict = 'kept' | 'broken' | 'open' | 'void';

/** What is stated for the job's present deadline, if anything is. */
export function statementOf(job: StatedJob): Statement | undefined {
  const { needs, promise, chance, state, finishedMs } = job;
  const { deadlineMs } = needs;
  if (deadlineMs === undefined || (promise === null && chance === null)) return undefined;
  return {
    deadlineMs,
    promise: promise && { kind: promise.kind, probability: promise.probability },
    chance,
    state,
    finishedMs,
  };
}

/** The change that keeps the present statement on record, for a job that is to be answered afresh. */
export function withStatementClosed(
  job: JobRecord,
  nowMs: number,
): Pick<JobRecord, 'chance' | 'earlierStatements'> {
  const { earlierStatements } = job;
  const present = statementOf(job);
  if (!present) return { chance: null, earlierStatements };
  const closed = { ...present, finishedMs: present.finishedMs ?? nowMs };
  return { chance: null, earlierStatements: [...(earlierStatements ?? []), closed] };
}

export function verdictOn({ deadlineMs, state, finishedMs }: Statement, nowMs: number): Verdict {
  if ((finishedMs ?? nowMs) > deadlineMs) return 'broken';
  if (finishedMs === null) return 'open';
  return state === 'completed' ? 'kept' : 'void';
}

/** A promise that was made later than the job's arrival has the only odds that were stated for it. */
export function statedChance({ chance, promise }: Pick<Statement, 'chance' | 'promise'>) {
  return chance ?? promise?.probability ?? null;
}

/** How long after its deadline a job ended, if it did. A rejected job was never accepted, so it is not late. */
export function lateMsOf({ state, finishedMs, needs }: JobRecord): number | undefined {
  const lateMs = (finishedMs ?? 0) - (needs.deadlineMs ?? Infinity);
  return isFinal(state) && state !== 'rejected' && lateMs > 0 ? lateMs : undefined;
}
