/** Waiting jobs as they would be after an update, for its quote. */
import { hasTerms } from '../../model/job.ts';
import type { BrokerParts } from '../broker.ts';
import { dependenciesOf, waitsByTask } from '../dispatch/dependency-status.ts';
import { specOf, type Draft } from '../engine-specs.ts';
import type { Counted } from '../slices.ts';
import type { JobRecord } from '../store/records.ts';
import { isLarge } from '../submission/quotes.ts';
import type { UpdatePlan } from './update-plan.ts';

/** The changed jobs, and their dependants if any of those has terms to keep. None if there are no terms to quote. */
export function* draftsFor(
  plan: UpdatePlan,
  dependantIds: readonly string[],
  parts: BrokerParts,
): Counted<Draft[]> {
  const jobs: JobRecord[] = [];
  for (const { job, needs } of plan.waiting) {
    const isBinding = plan.statesDeadline || job.promise !== null || needs.firm;
    const deadlineMs = isBinding ? needs.deadlineMs : undefined;
    jobs.push({ ...job, ...plan.shared, needs: { ...needs, deadlineMs } });
    yield 1;
  }
  const ownCount = jobs.length;
  for (const id of dependantIds) {
    const job = parts.store.job(id);
    // A refusal names the job, and another user's is to be named only by its id.
    if (job) jobs.push(asPromised(job.member === jobs[0]!.member ? job : { ...job, name: '' }));
    yield 1;
  }
  yield* postponeOpenEnded(jobs, parts);
  const anyTerms = (some: JobRecord[]) => some.some(({ needs }) => hasTerms(needs));
  const quoted = anyTerms(jobs.slice(ownCount)) ? jobs : jobs.slice(0, ownCount);
  return anyTerms(quoted) ? yield* draftsOf(quoted, parts) : [];
}

/** The job with only the terms that an update must keep: its promise, of the same kind. */
function asPromised(job: JobRecord): JobRecord {
  const { needs, promise } = job;
  const firm = needs.firm === true || promise?.kind === 'firm';
  const deadlineMs = firm || promise ? needs.deadlineMs : undefined;
  return { ...job, needs: { ...needs, firm, deadlineMs, budget: undefined } };
}

/**
 * Takes the deadlines from the `firm` jobs that wait for a release now, and still would. They are answered then.
 * @param jobs each after those that it waits for.
 */
function* postponeOpenEnded(jobs: JobRecord[], { scheduler, store }: BrokerParts): Counted {
  const { engine } = scheduler;
  const awaitsRelease = ({ id }: JobRecord) => engine.job(id)?.firm && engine.whyOpenEnded(id);
  if (!jobs.some(awaitsRelease)) return;
  const changed = new Set(jobs.map(({ id }) => id));
  /** By the id of a job or an array, whether its end would be open. */
  const opens = new Map<string, boolean>();
  const isOpen = (name: string) => {
    if (!opens.has(name)) {
      const unchanged = [...engine.jobsNamed(name)].filter(({ id }) => !changed.has(id));
      opens.set(
        name,
        unchanged.some(({ id }) => engine.whyOpenEnded(id)),
      );
    }
    return opens.get(name);
  };
  for (const [index, job] of jobs.entries()) {
    if (job.needs.hold === true || [...dependenciesOf(job, store).keys()].some(isOpen)) {
      opens.set(job.id, true).set(String(job.submissionId), true);
      if (awaitsRelease(job))
        jobs[index] = { ...job, needs: { ...job.needs, firm: false, deadlineMs: undefined } };
    }
    yield 1;
  }
}

/** One for each set of tasks that have the same needs, and have spent the same. */
function* draftsOf(
  jobs: readonly JobRecord[],
  { scheduler, access }: BrokerParts,
): Counted<Draft[]> {
  const alike = new Map<string, JobRecord[]>();
  for (const job of jobs) {
    const { submissionId, needs, cost } = job;
    const key = JSON.stringify([submissionId, needs, needs.budget !== undefined && cost]);
    if (!alike.has(key)) alike.set(key, []);
    alike.get(key)!.push(job);
    yield 1;
  }
  const drafts = [];
  for (const tasks of alike.values()) {
    const first = { ...tasks[0]!, offers: null, setbacks: null };
    const awaiting =
      waitsByTask(first) && !isLarge(tasks.length)
        ? tasks.map((task) => scheduler.dependencyStatus(task))
        : undefined;
    const spec = specOf(
      first,
      access.of(first),
      scheduler.dependencyStatus({ ...first, task: null }),
    );
    drafts.push({ spec, tasks: tasks.length, ids: tasks.map(({ id }) => id), awaiting });
    yield tasks.length;
  }
  return drafts;
}
