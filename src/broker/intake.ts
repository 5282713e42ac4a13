import type { JobRequest, WorkRequest } from '../api/schemas.ts';
import type { JobSpec } from '../model/job.ts';
import { dependencyStatus } from './admission.ts';
import type { Caller } from './caller.ts';
import type { Dispatcher } from './dispatcher.ts';
import { declaredFiles, weighed } from './files.ts';
import { draftSpecs, requireFit, workOf, type Work } from './specs.ts';
import type { Environment, JobRecord, Needs, Source, Submission } from './store/records.ts';
import type { Store } from './store/store.ts';

/** For a request that states neither. */
export interface Defaults {
  readonly directory: string;
  readonly environment: Environment;
}

/** What is known of a request besides its body. */
export type Arrival = Partial<Pick<Source, 'offers' | 'forwardedAs'>>;

export interface CheckedWork extends Work {
  readonly source: Source;
}

interface Checking extends Arrival {
  readonly after?: readonly string[];
  /** Whether the job waits for others that have no ids yet. */
  readonly waits?: boolean;
  /** Leaves a budget that buys no time for a quote to refuse, which can offer one that does. */
  readonly negotiable?: boolean;
}

/** Checks one caller's requests, and writes their jobs into the store. */
export class Intake {
  constructor(
    private readonly dispatcher: Dispatcher,
    private readonly store: Store,
    private readonly caller: Caller,
    private readonly defaults: Defaults,
  ) {}

  check(
    request: WorkRequest & Pick<JobRequest, 'directory'>,
    { offers, forwardedAs = null, after = [], waits = after.length > 0, negotiable }: Checking,
  ): CheckedWork {
    const { access } = this.dispatcher;
    const work = workOf(request);
    const { directory = this.defaults.directory } = request;
    let files = declaredFiles(request, directory);
    if (files && access.mayStage({ ...this.caller, forwardedAs })) {
      const task = work.array?.tasks[0] ?? null;
      files = weighed(files, { directory, task, after, waits }, this.store);
    }
    const source = {
      directory,
      files,
      offers: offers?.length ? offers : null,
      forwardedAs,
      ...this.caller,
    };
    const needs = negotiable ? { ...work.needs, budget: undefined } : work.needs;
    const [spec] = draftSpecs(
      { ...work, needs, array: undefined },
      access.circumstances(source),
      0,
    );
    requireFit(spec!, `the job "${work.name}"`, this.dispatcher);
    return { source, ...work };
  }

  /** The jobs that the work would become, for a quote. */
  draft(work: CheckedWork, after: readonly string[], nowMs: number): JobSpec[] {
    const circumstances = this.dispatcher.access.circumstances(work.source);
    return draftSpecs(work, circumstances, nowMs, dependencyStatus(after, this.store).awaited);
  }

  /** Within a step: stores the work's jobs as queued. They have yet to be admitted. */
  add(
    work: CheckedWork,
    place: Pick<Submission, 'environmentId' | 'umask' | 'after' | 'batch' | 'batchKey'>,
    nowMs: number,
  ): JobRecord[] {
    const { name, command, array, source } = work;
    const submission = {
      name,
      command,
      redirect: work.redirect ?? null,
      maxRunning: array?.maxRunning ?? null,
      ...place,
      ...source,
    };
    const id = this.store.addSubmission(submission, array?.tasks, work, nowMs);
    return this.store.jobs({ id });
  }

  /** Within a step. */
  requeue(jobs: readonly JobRecord[], nowMs: number, needs?: Needs): JobRecord[] {
    const fresh = {
      state: 'queued',
      reason: null,
      finishedMs: null,
      promise: null,
      asked: null,
      setbacks: null,
      submittedMs: nowMs,
    } as const;
    for (const job of jobs) {
      this.store.updateJob(job.id, { ...fresh, ...(needs && { needs }) });
      if (job.offers) this.store.dropOffers(job.submissionId);
    }
    return jobs.map((job) => this.store.job(job.id)!);
  }

  /** Within a step. The broker's own variables may hold secrets, so a member's job gets only its PATH. */
  addEnvironment({ environment }: Pick<JobRequest, 'environment'>): number {
    const variables = Object.entries(environment ?? this.defaults.environment).filter(([name]) =>
      environment || this.caller.member === null ? name !== 'GRIDLARK_TOKEN' : name === 'PATH',
    );
    return this.store.addEnvironment(Object.fromEntries(variables));
  }
}
