import { EventEmitter, once } from 'node:events';
import { createReadStream, statSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import type {
  BatchReceipt,
  BatchRequest,
  JobDetail,
  JobExplanation,
  JobFilter,
  JobNeeds,
  JobRequest,
  JobStatus,
  LogQuery,
  SiteStatus,
} from '../api/schemas.ts';
import { badInput, GridlarkError } from '../model/errors.ts';
import { groupBy } from '../model/group-by.ts';
import { isFinal } from '../model/job.ts';
import { SECOND_MS } from '../model/units.ts';
import { dependencyStatus } from './admission.ts';
import { Dispatcher, type DispatcherOptions } from './dispatcher.ts';
import { logPaths } from './launch.ts';
import { amended, checkedWork, draftSpecs, requireFit, specOf, type Work } from './specs.ts';
import type { Environment, JobRecord, Needs, Submission } from './store/records.ts';
import type { Store } from './store/store.ts';
import {
  arrayDetail,
  jobDetail,
  jobExplanation,
  jobStatus,
  leadingTask,
  siteStatuses,
} from './views.ts';

const LOG_PIECE_BYTES = 4 * 1024 * 1024;

export interface BrokerOptions extends DispatcherOptions {
  /** Whose jobs these are. */
  readonly owner: string;
  /** For a request that states neither. */
  readonly directory: string;
  readonly environment: Environment;
}

/**
 * What users can ask of a broker; `Client` documents each operation. A request is checked in full
 * before anything is changed. No job is started before `start`.
 */
export class Broker {
  private readonly store: Store;
  private readonly dispatcher: Dispatcher;
  private readonly events = new EventEmitter().setMaxListeners(0);

  constructor(private readonly options: BrokerOptions) {
    this.store = options.store;
    this.dispatcher = new Dispatcher(options, () => this.events.emit('change'));
  }

  start(): void {
    this.dispatcher.start();
  }

  /** Resolves once the store says what became of the jobs that an earlier broker left running. */
  catchUp(): Promise<void> {
    return this.dispatcher.catchUp();
  }

  /** Running jobs carry on, and the next broker on this store picks them up. */
  close(): void {
    this.dispatcher.close();
  }

  submit(request: JobRequest): JobDetail {
    const { dispatcher, store } = this;
    const { owner, clock } = this.options;
    const work = checkedWork(request, owner, dispatcher.engine);
    const after = (request.after ?? []).map((id) => this.canonicalId(id));
    if (!request.bestEffort) {
      const specs = draftSpecs(work, owner, dependencyStatus(after, store).awaited, clock.now());
      const { refusal } = dispatcher.engine.quote(specs, clock.now());
      if (refusal)
        throw new GridlarkError(
          'unmeetable',
          `the ${refusal.by === 'budget' ? 'budget' : 'deadline'} cannot be met: ${refusal.reason}`,
        );
    }
    const id = dispatcher.step((nowMs) =>
      this.add(work, { ...this.contextOf(request), after, batch: null, batchKey: null }, nowMs),
    );
    return this.job(id);
  }

  putBatch(batch: string, request: BatchRequest): BatchReceipt {
    const { dispatcher, store } = this;
    const keys = new Set<string>();
    const entries = request.jobs.map(({ key, after = [], ...job }) => {
      const unknown = after.find((other) => !keys.has(other));
      if (unknown !== undefined)
        throw badInput(`"${key}" comes after "${unknown}", which is not an earlier key`);
      if (keys.has(key)) throw badInput(`two jobs have the key "${key}"`);
      keys.add(key);
      return { key, after, work: checkedWork(job, this.options.owner, dispatcher.engine) };
    });

    return dispatcher.step((nowMs) => {
      const context = this.contextOf(request);
      this.amendBatch(batch, entries, context, nowMs);
      const earlier = store.jobs({ batch });
      const known = groupBy(earlier, (job) => job.batchKey);
      const ids = new Map<string, string>();
      for (const { key, after, work } of entries) {
        const jobs = known.get(key);
        const place = {
          ...context,
          after: after.map((other) => ids.get(other)!),
          batch,
          batchKey: key,
        };
        if (jobs) this.requeue(jobs.filter(fellShort), () => work.needs, nowMs);
        ids.set(key, jobs ? String(jobs[0]!.submissionId) : this.add(work, place, nowMs));
      }
      dispatcher.cancel(
        earlier.filter((job) => !keys.has(job.batchKey ?? '') && !isFinal(job.state)),
        nowMs,
      );
      return [...ids].map(([key, id]) => ({ key, id }));
    });
  }

  cancel(ids: readonly string[]): JobStatus[] {
    const jobs = this.findAll(ids).filter((job) => !isFinal(job.state));
    this.dispatcher.step((nowMs) => this.dispatcher.cancel(jobs, nowMs));
    return this.freshStatuses(jobs);
  }

  retry(ids: readonly string[], changes: JobNeeds = {}): JobStatus[] {
    const { dispatcher, store } = this;
    const done = ids.find((id) => !this.find(id).some(fellShort));
    if (done !== undefined) {
      throw new GridlarkError(
        'conflict',
        `job ${done} is ${leadingTask(this.find(done)).state}; only a job that ended without completing can be retried`,
      );
    }
    const jobs = this.findAll(ids).filter(fellShort);
    const retried = new Set(jobs.map((job) => job.id));
    const bySubmission = groupBy(jobs, (job) => job.submissionId);
    for (const [id, [first]] of bySubmission) {
      const dependencies = first!.after.flatMap((other) => store.jobs({ id: other }));
      const blocker = dependencies.find((job) => fellShort(job) && !retried.has(job.id));
      if (blocker) {
        throw new GridlarkError(
          'conflict',
          `job ${id} depends on job ${blocker.id}, which is ${blocker.state}; retry that too`,
        );
      }
    }
    const needsOf = (job: JobRecord) =>
      amended(job.needs, changes, bySubmission.get(job.submissionId)!.length);
    for (const job of jobs)
      requireFit(specOf({ ...job, needs: needsOf(job) }), `job ${job.id}`, dispatcher.engine);
    dispatcher.step((nowMs) => this.requeue(jobs, needsOf, nowMs));
    return this.freshStatuses(jobs);
  }

  async jobs(
    { waitSeconds = 0, ...query }: JobFilter = {},
    abandoned?: AbortSignal,
  ): Promise<JobStatus[]> {
    if (query.id !== undefined) this.canonicalId(query.id);
    let jobs = this.store.jobs(query);
    if (jobs.length === 0 && waitSeconds > 0) {
      const patience = new AbortController();
      const cancelTimer = this.options.clock.after(waitSeconds * SECOND_MS, () => patience.abort());
      abandoned?.addEventListener('abort', () => patience.abort());
      const changed = () =>
        once(this.events, 'change', { signal: patience.signal }).then(Boolean, () => false);
      while (jobs.length === 0 && (await changed())) jobs = this.store.jobs(query);
      cancelTimer();
    }
    return jobs.map((job) => jobStatus(job, this.store));
  }

  job(id: string): JobDetail {
    const jobs = this.find(id);
    const wholeArray = jobs[0]!.task !== null && !id.includes('.');
    return wholeArray
      ? arrayDetail(jobs, this.store)
      : jobDetail(jobs[0]!, this.store, this.options.logDirectory);
  }

  explain(id: string): JobExplanation {
    const { engine } = this.dispatcher;
    return jobExplanation(leadingTask(this.find(id)), this.store, engine, this.options.clock.now());
  }

  async log(id: string, { stream = 'stdout', offset = 0 }: LogQuery): Promise<Buffer> {
    const [job, sibling] = this.find(id);
    if (sibling)
      throw badInput(`job ${id} is an array; name one of its tasks, such as ${sibling.id}`);
    const attempt = this.store.latestAttempt(job!);
    const path = attempt && logPaths(this.options.logDirectory, attempt)[`${stream}Path`];
    if (!path || !statSync(path, { throwIfNoEntry: false })) return Buffer.alloc(0);
    return buffer(createReadStream(path, { start: offset, end: offset + LOG_PIECE_BYTES - 1 }));
  }

  sites(): SiteStatus[] {
    return siteStatuses(this.options.grid, this.dispatcher.engine.pools);
  }

  private add(
    work: Work,
    place: Omit<Submission, 'name' | 'user' | 'command' | 'maxRunning'>,
    nowMs: number,
  ): string {
    const { name, command, array, needs } = work;
    const submission = {
      ...place,
      name,
      command,
      user: this.options.owner,
      maxRunning: array?.maxRunning ?? null,
    };
    const id = this.store.addSubmission(submission, array?.tasks, needs, nowMs);
    this.dispatcher.admit(this.store.jobs({ id }), nowMs);
    return id;
  }

  /** What went wrong may have been a limit or the environment, so the request's replace the old ones. */
  private amendBatch(
    batch: string,
    entries: readonly { key: string; work: Work }[],
    context: Pick<Submission, 'directory' | 'environmentId'>,
    nowMs: number,
  ): void {
    const { store } = this;
    const unfinished = groupBy(
      store.jobs({ batch }).filter((job) => job.state !== 'completed'),
      (job) => job.batchKey,
    );
    for (const { key, work } of entries) {
      const jobs = unfinished.get(key);
      if (!jobs) continue;
      store.updateSubmission(jobs[0]!.submissionId, {
        ...context,
        name: work.name,
        maxRunning: work.array?.maxRunning ?? null,
      });
      for (const job of jobs) {
        if (job.state === 'queued')
          store.updateJob(job.id, { needs: work.needs, promise: null, reservation: null });
        const attempt = job.state === 'running' ? store.latestAttempt(job) : undefined;
        if (attempt?.stopAs === 'cancelled') store.requestStop(attempt, 'requeued');
      }
    }
    if (unfinished.size > 0) this.dispatcher.reload(nowMs);
  }

  private requeue(
    jobs: readonly JobRecord[],
    needsOf: (job: JobRecord) => Needs,
    nowMs: number,
  ): void {
    const fresh = {
      state: 'queued',
      reason: null,
      finishedMs: null,
      promise: null,
      submittedMs: nowMs,
    } as const;
    for (const job of jobs) this.store.updateJob(job.id, { ...fresh, needs: needsOf(job) });
    this.dispatcher.admit(
      jobs.map((job) => this.store.job(job.id)!),
      nowMs,
    );
  }

  private contextOf(request: Pick<JobRequest, 'directory' | 'environment'>) {
    const { directory = this.options.directory, environment = this.options.environment } = request;
    const variables = Object.entries(environment).filter(([name]) => name !== 'GRIDLARK_TOKEN');
    return { directory, environmentId: this.store.addEnvironment(Object.fromEntries(variables)) };
  }

  private freshStatuses(jobs: readonly JobRecord[]): JobStatus[] {
    return jobs.map((job) => jobStatus(this.store.job(job.id)!, this.store));
  }

  /** The id as the engine knows it, with no leading zeros. An unknown one is refused. */
  private canonicalId(id: string): string {
    const canonical = id.split('.').map(Number).join('.');
    if (this.store.states(canonical).length > 0) return canonical;
    throw new GridlarkError('not-found', `there is no job ${id}; "gridlark jobs" lists them`);
  }

  /** A job, or all the tasks of an array. */
  private find(id: string): JobRecord[] {
    return this.store.jobs({ id: this.canonicalId(id) });
  }

  /** In the order of submission, each once. */
  private findAll(ids: readonly string[]): JobRecord[] {
    this.dispatcher.load();
    const jobs = new Map(ids.flatMap((id) => this.find(id)).map((job) => [job.id, job]));
    return [...jobs.values()].sort(
      (a, b) => a.submissionId - b.submissionId || (a.task ?? 0) - (b.task ?? 0),
    );
  }
}

function fellShort({ state }: JobRecord): boolean {
  return isFinal(state) && state !== 'completed';
}
