import { JobGroup, type Request, type SeenJob } from './job-group.ts';

/** Beyond this many groups, those with no jobs are forgotten. */
const MOST_GROUPS = 20_000;

/** The groups that a request belongs to. */
export interface Groups {
  readonly all: JobGroup;
  readonly user: JobGroup;
  readonly queue: JobGroup;
  /** Jobs with about as many CPUs. */
  readonly width: JobGroup;
  /** Jobs with about as many CPUs, and about as long a limit. */
  readonly shape: JobGroup;
  /** The user's jobs with the same CPUs, limit and queue. */
  readonly series: JobGroup;
}

interface Holder {
  readonly job: SeenJob;
  readonly cpus: number;
  /** When it reaches its limit. */
  readonly untilMs: number;
}

/** The jobs that wait and run in one pool, as far as they can be seen. */
export class SeenQueue {
  readonly all = new JobGroup({ user: '', queue: undefined, cpus: 0, limitMs: 0 });
  /** The series that have jobs waiting. */
  readonly waiting = new Set<JobGroup>();
  /** The running jobs, by when they reach their limits. */
  readonly holders: Holder[] = [];
  /** CPUs that are down, or are held by jobs that are not listed. */
  unlistedCpus = 0;
  hidesOthers = false;
  othersWaitMs = 0;
  private readonly jobs = new Map<string, SeenJob>();
  private readonly groups = new Map<string, JobGroup>();

  /** @param cpus grows if more are seen in use. */
  constructor(public cpus: number) {}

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
    const { user, queue = '', cpus, limitMs } = request;
    const width = Math.ceil(Math.log2(cpus));
    const group = (key: string) => {
      const found = this.groups.get(key) ?? new JobGroup(request);
      if (isJoining) this.groups.set(key, found);
      return found;
    };
    return {
      all: this.all,
      user: group(`u${user}`),
      queue: group(`q${queue}`),
      width: group(`w${width}`),
      shape: group(`s${width >> 1} ${Math.floor(Math.log(limitMs) / Math.log(3))}`),
      series: group(`r${cpus} ${limitMs} ${queue} ${user}`),
    };
  }

  onSubmit(id: string, request: Request, submitMs: number): void {
    if (this.groups.size > MOST_GROUPS + 2 * this.jobs.size) this.forgetIdleGroups();
    const { all, user, queue, width, shape, series } = this.groupsOf(request, true);
    const groups = [series, user, all, queue, width, shape];
    const { cpus, limitMs } = request;
    const job = {
      user: request.user,
      queue: request.queue,
      cpus,
      limitMs,
      submitMs,
      startMs: undefined,
      groups,
    };
    this.jobs.set(id, job);
    for (const group of groups) group.onSubmit(job);
    this.waiting.add(series);
    this.cpus = Math.max(this.cpus, cpus);
  }

  onStart(job: SeenJob, nowMs: number): void {
    job.startMs = nowMs;
    for (const group of job.groups) group.onStart(job, nowMs);
    this.noteIfNoneWait(job);
    const untilMs = nowMs + job.limitMs;
    this.holders.splice(this.holdersUpTo(untilMs), 0, { job, cpus: job.cpus, untilMs });
    this.cpus = Math.max(this.cpus, this.all.runningCpus);
  }

  onEnd(id: string, job: SeenJob, nowMs: number): void {
    this.jobs.delete(id);
    for (const group of job.groups) group.onEnd(job, nowMs);
    if (job.startMs === undefined) return this.noteIfNoneWait(job);
    let at = this.holdersUpTo(job.startMs + job.limitMs) - 1;
    while (this.holders[at]!.job !== job) at--;
    this.holders.splice(at, 1);
  }

  private noteIfNoneWait({ groups: [series] }: SeenJob): void {
    if (series!.pending === 0) this.waiting.delete(series!);
  }

  private holdersUpTo(untilMs: number): number {
    let [low, high] = [0, this.holders.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.holders[middle]!.untilMs <= untilMs) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  private forgetIdleGroups(): void {
    for (const [key, { pending, running }] of this.groups)
      if (pending + running === 0 && key.startsWith('r')) this.groups.delete(key);
  }
}
