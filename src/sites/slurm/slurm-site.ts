import { groupBy } from '../../model/group-by.ts';
import { SECOND_MS } from '../../model/units.ts';
import type { Attempt } from '../remote/attempt.ts';
import type { Ending } from '../remote/job-scripts.ts';
import { readLines, type Look, type Records } from '../remote/look.ts';
import { RemoteSite, UNSTARTED, unwritable } from '../remote/remote-site.ts';
import type { Launch } from '../site.ts';
import { Cluster } from './cluster.ts';
import {
  cancelScript,
  outcomeScript,
  readFailure,
  submitScript,
  surveyScript,
  WAS_ENDED,
} from './commands.ts';
import {
  endAfterRun,
  endedBySlurm,
  endWithoutRecord,
  endWithoutRun,
  formatOutcome,
  outcomeAmong,
  parseOutcome,
  type Outcome,
} from './outcome.ts';
import {
  canNeverStart,
  eachTask,
  hasEnded,
  isPending,
  LARGEST_ARRAY,
  parseJob,
  refusesAccount,
  type QueuedJob,
} from './queue.ts';
import { requestFor } from './request.ts';

/** What Slurm sets for a job. A submitter who sits in an allocation has stale values of them. */
const SLURMS_OWN =
  /^((SLURMD?|SBATCH|SRUN|SALLOC)_|(CUDA|ROCR)_VISIBLE_DEVICES$|GPU_DEVICE_ORDINAL$)/;
const SUBMISSIONS_A_ROUND = 20;
/** A controller that comes back may answer `squeue` before an `sbatch` that it had been holding. */
const LATE_SUBMISSION_MS = 2 * SECOND_MS;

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
  protected override readonly wasEnded = WAS_ENDED;
  private readonly cluster = new Cluster(this.spec);
  private readonly submissions = new WeakMap<Attempt, Submission>();
  private readonly reasons = new WeakMap<Attempt, string>();
  private readonly outcomes = new WeakMap<Attempt, Outcome>();
  private readonly leaving = new WeakSet<Attempt>();
  private described = false;
  /** Shrinks until it is within the cluster's `MaxArraySize`. */
  private largestArray = LARGEST_ARRAY;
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

  protected async review(attempts: readonly Attempt[], look: Look): Promise<Attempt[]> {
    const [failure] = look.lines('failure');
    const [uid] = look.lines('uid');
    const prefix = `gridlark-${this.workdir.namespace}-`;
    const ours = look
      .lines('job')
      .map(parseJob)
      .filter((job) => job.uid === uid && job.name.startsWith(prefix));
    const byTicket = groupBy(ours.flatMap(eachTask), ({ name, index }) => `${name} ${index}`);
    const unwanted: QueuedJob[] = [];
    const running: Attempt[] = [];
    const scripts: string[] = [];
    for (const attempt of attempts) {
      const records = look.records.get(attempt.key);
      const jobs = byTicket.get(records?.ticket ?? '') ?? [];
      this.noteBegin(attempt, records);
      if (jobs.some(({ state }) => state === 'RUNNING')) running.push(attempt);
      scripts.push(...this.noteOutcome(attempt, records, jobs));
      if (failure === undefined) unwanted.push(...this.judge(attempt, look, jobs));
      // The wrapper has asked Slurm too, so its record can stand alone.
      else if (records?.ending && records.ending.cause !== 'signal') this.afterRun(attempt, look);
    }
    if (failure !== undefined)
      throw new Error(`Slurm does not answer: ${readFailure(failure).words}`);

    // A job whose directory is hidden would pass for a stray.
    const strays = attempts.some(({ key }) => !look.records.has(key))
      ? []
      : straysAmong(byTicket, look);
    const ids = (jobs: QueuedJob[]) => jobs.map(({ id }) => id);
    if (unwanted.length + strays.length > 0) scripts.push(cancelScript(ids(unwanted), ids(strays)));
    if (scripts.length > 0) await this.shell.run(scripts.join('\n'));
    return running;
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
        const index = position % this.largestArray;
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
    const [[cause], [failure]] = [readLines(reply)('unwritable'), readLines(reply)('failure')];
    if (cause !== undefined) {
      for (const attempt of attempts) this.revoke(attempt, unwritable(cause));
      return true;
    }
    if (failure === undefined) {
      for (const attempt of attempts) this.submissions.get(attempt)!.accepted = true;
      this.tasksAtOnce = Math.min(2 * this.tasksAtOnce, LARGEST_ARRAY);
      return true;
    }
    const { kind, words } = readFailure(failure);
    if (kind === 'silent') throw new Error(`Slurm does not answer: ${words}`);
    if (kind === 'array' && tasks.some(({ index }) => index > 0)) {
      this.largestArray = Math.ceil(Math.max(...tasks.map(({ index }) => index)) / 2);
      for (const attempt of attempts) {
        attempt.resend = true;
        this.submissions.delete(attempt);
      }
      return true;
    }
    const how = kind === 'refused' ? kind : 'site-fault';
    for (const attempt of attempts) {
      attempt.resend = kind === 'full';
      if (kind === 'full') this.notePending(attempt, words);
      else this.revoke(attempt, { how, detail: `Slurm refused it: ${words}` });
    }
    if (kind === 'full') this.tasksAtOnce = Math.ceil(attempts.length / 2);
    return kind !== 'full';
  }

  /** Decides about an attempt from its records and Slurm's word, and returns the jobs to cancel. */
  private judge(attempt: Attempt, look: Look, jobs: QueuedJob[]): QueuedJob[] {
    const records = look.records.get(attempt.key);
    const live = jobs.filter((job) => !hasEnded(job));
    const submission = this.submissions.get(attempt);
    if (submission && jobs.length > 0) {
      submission.accepted = true;
      attempt.resend = false;
    }
    if (records?.ending && live.length > 0) this.whileLeaving(attempt, look, records.ending);
    else if (live.length > 0) {
      attempt.found();
      if (records?.claimant === 'broker' || attempt.stopping)
        return live.filter(({ state }) => state !== 'COMPLETING');
      if (records?.claimant === 'nobody' && live.every(isPending)) this.wait(attempt, live[0]!);
    } else if (!records && (!attempt.recovered || attempt.startedMs !== undefined)) {
      this.withoutDirectory(attempt, look);
    } else if (records?.claimant === 'broker') this.end(attempt, attempt.verdict ?? UNSTARTED);
    else if (records?.claimant === 'job') this.afterRun(attempt, look);
    else this.afterNoRun(attempt, look, submission);
    return [];
  }

  private wait(attempt: Attempt, job: QueuedJob): void {
    const partitions = this.cluster.partitionsOf(attempt.launch.pool);
    const allNodesUp =
      this.described && partitions.every(({ nodes }) => nodes.every(({ up }) => up));
    if (canNeverStart(job, allNodesUp)) {
      const how = refusesAccount(job) ? 'site-fault' : 'refused';
      this.revoke(attempt, { how, detail: `Slurm can never start it: ${job.reason}` });
    } else if (job.reason !== 'None') this.notePending(attempt, job.reason);
  }

  /** The job has recorded its end. Slurm has yet to say how it ended, and alone knows if it ran out of memory. */
  private whileLeaving(attempt: Attempt, look: Look, { cause }: Ending): void {
    if (!this.leaving.has(attempt)) this.cadence.hurry();
    this.leaving.add(attempt);
    if (cause === 'limit' || attempt.lacks('outcome', look)) this.afterRun(attempt, look);
  }

  private afterRun(attempt: Attempt, look: Look): void {
    const records = look.records.get(attempt.key)!;
    const outcome = this.outcomes.get(attempt);
    const report = endAfterRun(attempt, records, outcome);
    if (report) this.end(attempt, report, records);
    else if (attempt.lacks('exit record', look))
      this.end(attempt, endWithoutRecord(outcome), records);
  }

  /** Slurm has no live job for the attempt, and no claim shows. If one is hidden, ours will fail. */
  private afterNoRun(attempt: Attempt, look: Look, submission?: Submission): void {
    const outcome = this.outcomes.get(attempt);
    const fault = look.records.get(attempt.key)?.fault;
    if (fault) this.revoke(attempt, unwritable(fault));
    else if (outcome) this.revoke(attempt, endWithoutRun(outcome));
    else if (submission?.accepted)
      this.revoke(attempt, { how: 'lost', detail: 'it left Slurm before it began' });
    else if (!submission) {
      if (!attempt.resend) this.revoke(attempt, UNSTARTED);
    } else if (attempt.lacks('job', look, LATE_SUBMISSION_MS)) attempt.resend = true;
  }

  private noteBegin(attempt: Attempt, records: Records | undefined): void {
    if (attempt.startedMs !== undefined || !records?.hasBegun) return;
    attempt.startedMs = records.startedMs;
    this.listener.onBegin(attempt.launch.tag, records.startedMs!);
    this.cadence.hurry();
  }

  /** Remembers how Slurm says the job ended. Returns a script that records it, unless the exit record says as much. */
  private noteOutcome(attempt: Attempt, records: Records | undefined, jobs: QueuedJob[]): string[] {
    if (!records || !jobs.every(hasEnded) || this.outcomes.has(attempt)) return [];
    const outcome = parseOutcome(records.outcome) ?? outcomeAmong(jobs);
    if (!outcome) return [];
    this.outcomes.set(attempt, outcome);
    if (records.outcome || (records.ending && !endedBySlurm(outcome))) return [];
    return [outcomeScript(this.workdir.path(attempt.key), formatOutcome(outcome))];
  }

  private notePending(attempt: Attempt, reason: string): void {
    if (this.reasons.get(attempt) !== reason) this.listener.onPending(attempt.launch.tag, reason);
    this.reasons.set(attempt, reason);
  }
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
