import { groupBy } from '../../model/group-by.ts';
import { SECOND_MS } from '../../model/units.ts';
import type { Attempt } from '../remote/attempt.ts';
import { reportOf } from '../remote/job-scripts.ts';
import { readLines, type Look, type Records } from '../remote/look.ts';
import { RemoteSite, UNSTARTED } from '../remote/remote-site.ts';
import type { EndReport, Launch } from '../site.ts';
import { Cluster } from './cluster.ts';
import { cancelScript, readFailure, submitScript, surveyScript } from './commands.ts';
import {
  canNeverStart,
  eachTask,
  endedBySlurm,
  hasEnded,
  isPending,
  LARGEST_ARRAY,
  parseJob,
  type QueuedJob,
} from './queue.ts';
import { requestFor } from './request.ts';

/** What Slurm sets for a job. A submitter who sits in an allocation has stale values of them. */
const SLURMS_OWN =
  /^((SLURMD?|SBATCH|SRUN|SALLOC)_|(CUDA|ROCR)_VISIBLE_DEVICES$|GPU_DEVICE_ORDINAL$)/;
const SUBMISSIONS_A_ROUND = 20;
/** A controller that comes back may answer `squeue` before an `sbatch` that it had been holding. */
const LATE_SUBMISSION_MS = 2 * SECOND_MS;
/** NFS may hide a new record for a minute. */
const LATE_RECORD_MS = 65 * SECOND_MS;

interface Submission {
  /** They stay the same on every try, so a job whose `sbatch` was never answered is still found. */
  readonly name: string;
  readonly index: number;
  /** Slurm has been seen to have it. */
  accepted?: boolean;
  notBeforeMs?: number;
}

/** A Slurm cluster, from its login node or over ssh. It needs no accounting, and nothing installed. */
export class SlurmSite extends RemoteSite {
  private readonly cluster = new Cluster(this.spec);
  private readonly submissions = new WeakMap<Attempt, Submission>();
  private readonly reasons = new WeakMap<Attempt, string>();
  private described = false;
  /** Shrinks while a limit on submitted jobs refuses whole arrays. */
  private tasksAtOnce = LARGEST_ARRAY;

  withdraw(tag: string): void {
    this.takeBack(tag);
  }

  protected environmentOf({ environment }: Launch) {
    return Object.fromEntries(
      Object.entries(environment).filter(([name]) => !SLURMS_OWN.test(name)),
    );
  }

  protected async launch(attempts: readonly Attempt[]): Promise<void> {
    this.name(attempts.filter((attempt) => !this.submissions.has(attempt)));
    const due = attempts.filter((attempt) => {
      const submission = this.submissions.get(attempt);
      return submission && (submission.notBeforeMs ?? 0) <= performance.now();
    });
    const batches = [...groupBy(due, (attempt) => this.submissions.get(attempt)!.name)];
    for (const [name, batch] of batches.slice(0, SUBMISSIONS_A_ROUND)) {
      const tasks = batch.filter(({ launchable }) => launchable).slice(0, this.tasksAtOnce);
      if (tasks.length > 0 && !(await this.submit(name, tasks))) {
        const notBeforeMs = performance.now() + this.options.reportEveryMs;
        for (const attempt of due) this.submissions.get(attempt)!.notBeforeMs = notBeforeMs;
        return;
      }
    }
    if (due.some(({ launchable }) => launchable)) this.cadence.wake();
  }

  protected survey(_: readonly Attempt[], full: boolean): string {
    return surveyScript(full, !this.described);
  }

  protected async review(attempts: readonly Attempt[], look: Look): Promise<void> {
    const [failure] = look.lines('failure');
    const [uid] = look.lines('uid');
    const prefix = `gridlark-${this.workdir.namespace}-`;
    const ours = look
      .lines('job')
      .map(parseJob)
      .filter((job) => job.uid === uid && job.name.startsWith(prefix));
    const byTicket = groupBy(ours.flatMap(eachTask), ({ name, index }) => `${name} ${index}`);
    const unwanted: QueuedJob[] = [];
    for (const attempt of attempts) {
      const records = look.records.get(attempt.key);
      const jobs = byTicket.get(records?.ticket ?? '') ?? [];
      this.noteBegin(attempt, records);
      if (records?.ending && isPlain(attempt, records, failure !== undefined))
        this.end(attempt, reportOf(records.ending, attempt.launch), records);
      else if (failure === undefined) unwanted.push(...this.judge(attempt, records, jobs));
    }
    if (failure !== undefined)
      throw new Error(`Slurm does not answer: ${readFailure(failure).words}`);

    const strays = straysAmong(byTicket, look);
    if (unwanted.length + strays.length === 0) return;
    const ids = (jobs: QueuedJob[]) => jobs.map(({ id }) => id);
    await this.shell.run(cancelScript(ids(unwanted), ids(strays)));
  }

  protected describe(look: Look) {
    this.cluster.update(look);
    this.described = true;
    return this.cluster.report(look.lines('job').map(parseJob), look.siteNowMs);
  }

  /** Tasks that were started together, and ask for the same, become one array once all are prepared. */
  private name(attempts: readonly Attempt[]): void {
    const cohortOf = ({ launch: { arrayId, pool, needs, limitMs }, key, tick }: Attempt) =>
      arrayId === undefined ? key : JSON.stringify([arrayId, tick, pool, needs, limitMs]);
    const incomplete = new Set(
      [...this.attempts.values()].filter(({ unprepared }) => unprepared).map(cohortOf),
    );
    for (const [cohort, tasks] of groupBy(attempts, cohortOf)) {
      if (incomplete.has(cohort)) continue;
      for (const [position, attempt] of tasks.entries()) {
        const index = position % LARGEST_ARRAY;
        this.submissions.set(attempt, { name: `gridlark-${tasks[position - index]!.key}`, index });
      }
    }
  }

  /** Resolves with false if Slurm will take no more for now. */
  private async submit(name: string, attempts: readonly Attempt[]): Promise<boolean> {
    const { launch } = attempts[0]!;
    const request = requestFor(launch, this.cluster, this.spec.reach ?? {}, this.options.graceMs);
    const tasks = attempts.map((each) => ({ key: each.key, ...this.submissions.get(each)! }));
    for (const attempt of attempts) attempt.markSent();
    this.cadence.hurry();
    const reply = await this.shell.run(submitScript(this.workdir.root, name, tasks, request));
    const [failure] = readLines(reply)('failure');
    if (failure === undefined) {
      for (const attempt of attempts) this.submissions.get(attempt)!.accepted = true;
      this.tasksAtOnce = Math.min(2 * this.tasksAtOnce, LARGEST_ARRAY);
      return true;
    }
    const { kind, words } = readFailure(failure);
    if (kind === 'silent') throw new Error(`Slurm does not answer: ${words}`);
    for (const attempt of attempts) {
      attempt.resend = kind === 'full';
      if (kind === 'full') this.notePending(attempt, words);
      else this.revoke(attempt, { how: 'failed', detail: `Slurm refused it: ${words}` });
    }
    if (kind === 'full') this.tasksAtOnce = Math.ceil(attempts.length / 2);
    return kind !== 'full';
  }

  /** Decides about an attempt from its records and Slurm's word, and returns the jobs to cancel. */
  private judge(attempt: Attempt, records: Records | undefined, jobs: QueuedJob[]): QueuedJob[] {
    const live = jobs.filter((job) => !hasEnded(job));
    const submission = this.submissions.get(attempt);
    if (submission && jobs.length > 0) {
      submission.accepted = true;
      attempt.resend = false;
    }
    if (live.length > 0) {
      attempt.found();
      if (records?.claimant === 'broker' || attempt.stopping)
        return live.filter(({ state }) => state !== 'COMPLETING');
      if (records?.claimant === 'nobody' && live.every(isPending)) this.wait(attempt, live[0]!);
    } else if (!records && (!attempt.recovered || attempt.startedMs !== undefined))
      this.end(attempt, { how: 'lost', detail: 'its directory at the site has been removed' });
    else if (records?.claimant === 'broker') this.end(attempt, attempt.verdict ?? UNSTARTED);
    else if (records?.claimant === 'job') this.afterRun(attempt, records, jobs);
    else this.afterNoRun(attempt, jobs[0], submission);
    return [];
  }

  private wait(attempt: Attempt, job: QueuedJob): void {
    const partitions = this.cluster.partitionsOf(attempt.launch.pool);
    const allNodesUp =
      this.described && partitions.every(({ nodes }) => nodes.every(({ up }) => up));
    if (canNeverStart(job, allNodesUp))
      this.revoke(attempt, { how: 'failed', detail: `Slurm can never start it: ${job.reason}` });
    else if (job.reason !== 'None') this.notePending(attempt, job.reason);
  }

  /** The job began, and Slurm has it no longer. */
  private afterRun(attempt: Attempt, records: Records, jobs: readonly QueuedJob[]): void {
    const own = records.ending && reportOf(records.ending, attempt.launch);
    const slurms = jobs.map(endedBySlurm).find(Boolean);
    const end = (report: EndReport) => this.end(attempt, { ...own, ...report }, records);
    if (own?.how === 'limit' || own?.how === 'stopped') end(own);
    else if (attempt.stopping && (slurms ?? !own)) end({ how: 'stopped' });
    else if (slurms?.how === 'limit' && attempt.launch.limitMs === undefined)
      end({ ...slurms, how: 'failed' });
    else if (slurms ?? own) end((slurms ?? own)!);
    else if (attempt.missingFor(Math.min(LATE_RECORD_MS, 3 * this.options.reportEveryMs)))
      end({ how: 'lost', detail: 'it left Slurm with no record of its end' });
  }

  /** Nobody has claimed the attempt, and Slurm has no live job for it. */
  private afterNoRun(attempt: Attempt, job: QueuedJob | undefined, submission?: Submission): void {
    const unseen = "it could not begin; do the compute nodes see the site's workdir?";
    if (job) this.revoke(attempt, endedBySlurm(job) ?? { how: 'failed', detail: unseen });
    else if (!submission) this.revoke(attempt, UNSTARTED);
    else if (submission.accepted)
      this.revoke(attempt, { how: 'lost', detail: 'it left Slurm before it began' });
    else if (attempt.missingFor(LATE_SUBMISSION_MS)) attempt.resend = true;
  }

  private noteBegin(attempt: Attempt, records: Records | undefined): void {
    if (attempt.startedMs !== undefined || records?.startedMs === undefined) return;
    attempt.startedMs = records.startedMs;
    this.listener.onBegin(attempt.launch.tag, records.startedMs);
    this.cadence.hurry();
  }

  private notePending(attempt: Attempt, reason: string): void {
    if (this.reasons.get(attempt) !== reason) this.listener.onPending(attempt.launch.tag, reason);
    this.reasons.set(attempt, reason);
  }
}

/** Whether an exit record can be reported without Slurm's word. Behind a signal there may be Slurm itself. */
function isPlain({ stopping }: Attempt, { ending }: Records, slurmIsSilent: boolean): boolean {
  if (ending?.cause) return ending.cause === 'limit';
  return ending?.exitCode === 0 || (slurmIsSilent && !stopping);
}

/** Our waiting jobs that have nothing left to claim, or that repeat an earlier one. */
function straysAmong(byTicket: ReadonlyMap<string, QueuedJob[]>, { records }: Look): QueuedJob[] {
  const wanted = [...records.values()].filter((each) => each.claimant !== 'broker' && !each.ending);
  const tickets = new Set(wanted.map(({ ticket }) => ticket));
  return [...byTicket].flatMap(([ticket, jobs]) => {
    const pending = jobs.filter(isPending).sort((a, b) => parseInt(a.id) - parseInt(b.id));
    const keepsOne = tickets.has(ticket) && jobs.every((job) => isPending(job) || hasEnded(job));
    return pending.slice(keepsOne ? 1 : 0);
  });
}
