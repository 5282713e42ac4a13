import type { JobRequest } from '../api/schemas.ts';
import type { Work } from './specs.ts';
import type { Environment, JobRecord, Needs, Submission } from './store/records.ts';
import type { Store } from './store/store.ts';

export interface Submitter {
  /** Whose jobs these are. */
  readonly owner: string;
  /** For a request that states neither. */
  readonly directory: string;
  readonly environment: Environment;
}

/** Writes jobs into the store as queued, new or again. Call it within a step. */
export class Intake {
  constructor(
    private readonly store: Store,
    private readonly submitter: Submitter,
  ) {}

  /** Stores the work's jobs as queued. They have yet to be admitted. */
  add(
    work: Work,
    place: Omit<Submission, 'name' | 'user' | 'command' | 'maxRunning'>,
    nowMs: number,
  ): JobRecord[] {
    const { name, command, array } = work;
    const submission = {
      ...place,
      name,
      command,
      user: this.submitter.owner,
      maxRunning: array?.maxRunning ?? null,
    };
    const id = this.store.addSubmission(submission, array?.tasks, work, nowMs);
    return this.store.jobs({ id });
  }

  requeue(jobs: readonly JobRecord[], nowMs: number, needs?: Needs): JobRecord[] {
    const fresh = {
      state: 'queued',
      reason: null,
      finishedMs: null,
      promise: null,
      asked: null,
      submittedMs: nowMs,
    } as const;
    for (const job of jobs) this.store.updateJob(job.id, { ...fresh, ...(needs && { needs }) });
    return jobs.map((job) => this.store.job(job.id)!);
  }

  contextOf(request: Pick<JobRequest, 'directory' | 'environment'>) {
    const { directory = this.submitter.directory, environment = this.submitter.environment } =
      request;
    const variables = Object.entries(environment).filter(([name]) => name !== 'GRIDLARK_TOKEN');
    return { directory, environmentId: this.store.addEnvironment(Object.fromEntries(variables)) };
  }
}
