import { OWN_USER } from '../../model/reports.ts';
import { JobGroup, sizeClassOf, type Groups, type Request, type SeenJob } from './job-group.ts';
import type { SavedGroup, SavedResource } from './saved.ts';

/** Beyond this many groups, those of requests that no job has at present are forgotten. */
const MOST_GROUPS = 20_000;
/** Only the groups of our latest requests are saved. */
const MOST_SAVED_GROUPS = 500;

/** The jobs that wait and run in one pool. */
export class SeenQueue {
  readonly all: JobGroup;
  /** For each request that has jobs waiting, the group of its repeats. */
  readonly waiting = new Set<JobGroup>();
  readonly running = new Set<SeenJob>();
  /** CPUs that are down, or are held by jobs that are not listed. */
  unlistedCpus = 0;
  /** Whether a forecast may read only the jobs of its own user. */
  hidesOthers = false;
  /** The usual wait of other people's jobs that had to queue, where only that is reported. Otherwise 0. */
  othersWaitMs = 0;
  /** Grows when a job starts or ends. */
  turnover = 0;
  private readonly jobs = new Map<string, SeenJob>();
  /** The groups whose keys say nothing of other users, which can be saved, and the rest. */
  private readonly common = new Map<string, JobGroup>();
  private readonly personal = new Map<string, JobGroup>();

  /** @param cpus grows if more are seen in use. */
  constructor(
    public cpus: number,
    saved?: Pick<SavedResource, 'groups' | 'seenMs'>,
  ) {
    for (const [key, past] of Object.entries(saved?.groups ?? {}))
      this.common.set(key, new JobGroup(past, saved?.seenMs));
    this.all = this.group(this.common, 'all', true);
  }

  get idleCpus(): number {
    return Math.max(0, this.cpus - this.all.runningCpus - this.unlistedCpus);
  }

  job(id: string): SeenJob | undefined {
    return this.jobs.get(id);
  }

  ids(): Iterable<string> {
    return this.jobs.keys();
  }

  /** @param isJoining whether to keep the groups that are new. */
  groupsOf(request: Request, isJoining = false): Groups {
    const { user, queue, cpus, limitMs } = request;
    const { common, personal } = this;
    const width = Math.ceil(Math.log2(cpus));
    const ofUser = user === OWN_USER ? common : personal;
    const ofQueue = queue === '' ? common : personal;
    return {
      all: this.all,
      user: this.group(ofUser, `user ${user}`, isJoining),
      queue: this.group(ofQueue, `queue ${queue}`, isJoining),
      width: this.group(common, `width ${width}`, isJoining),
      shape: this.group(common, `shape ${sizeClassOf(request)}`, isJoining),
      repeats: this.group(
        ofUser === ofQueue ? ofUser : personal,
        `repeats ${cpus} ${limitMs} ${queue} ${user}`,
        isJoining,
      ),
    };
  }

  onSubmit(id: string, request: Request, submitMs: number): void {
    for (const groups of [this.common, this.personal])
      if (groups.size > MOST_GROUPS + 2 * this.jobs.size) forgetPastRequests(groups);
    const job = { request, groups: this.groupsOf(request, true), submitMs, startMs: undefined };
    this.jobs.set(id, job);
    for (const group of each(job.groups)) group.onSubmit(job);
    this.waiting.add(job.groups.repeats);
  }

  onStart(job: SeenJob, nowMs: number): void {
    job.startMs = nowMs;
    for (const group of each(job.groups)) group.onStart(job, nowMs);
    this.running.add(job);
    this.onLeave(job);
  }

  onEnd(id: string, job: SeenJob, nowMs: number): void {
    this.jobs.delete(id);
    for (const group of each(job.groups)) group.onEnd(job, nowMs);
    this.running.delete(job);
    this.onLeave(job);
  }

  /** Call it when all the starts and ends of an instant are known, since a job may take the CPUs of one that ends. */
  noteCpusInUse(): void {
    this.cpus = Math.max(this.cpus, this.all.runningCpus);
  }

  save(): Record<string, SavedGroup> {
    const latest = [...this.common]
      .sort(([, a], [, b]) => b.past.lastSubmitMs - a.past.lastSubmitMs)
      .filter(([key], rank) => rank < MOST_SAVED_GROUPS || !isRepeats(key));
    return Object.fromEntries(latest.map(([key, { past }]) => [key, { ...past }]));
  }

  private onLeave({ groups: { repeats } }: SeenJob): void {
    this.turnover++;
    if (repeats.pending === 0) this.waiting.delete(repeats);
  }

  private group(groups: Map<string, JobGroup>, key: string, isJoining: boolean): JobGroup {
    const group = groups.get(key) ?? new JobGroup();
    if (isJoining) groups.set(key, group);
    return group;
  }
}

function each({ all, user, queue, width, shape, repeats }: Groups): JobGroup[] {
  return [all, user, queue, width, shape, repeats];
}

function isRepeats(key: string): boolean {
  return key.startsWith('repeats');
}

function forgetPastRequests(groups: Map<string, JobGroup>): void {
  for (const [key, { pending, running }] of groups)
    if (pending + running === 0 && isRepeats(key)) groups.delete(key);
}
