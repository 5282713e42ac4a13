/** Everyone's jobs in `squeue` or `sacct`, as a wait model takes them. */
import type { PartitionedJob } from '../../model/partitions.ts';
import { OWN_USER } from '../../model/reports.ts';
import { hasEnded, isPending } from '../batch/dialect.ts';
import type { SiteClock } from '../shell/site-clock.ts';
import { firstIndexes, LARGEST_ARRAY, type SlurmJob } from './queue.ts';

/** One line may stand for millions of tasks. Once so many are listed, each further array gives only a few. */
const MOST_TASKS = 20_000;
const FEW_TASKS = 10;

/** The reasons of jobs that do not compete yet. An account's or a QOS's limit is not among them: that is a real wait. */
const HELD = /^(JobHeld|JobHold|Dependency|BeginTime|JobArrayTaskLimit)|requeued.held/i;

/** The lines that Slurm's commands print, with one entry for each task of an array. */
export function listJobs(
  lines: readonly SlurmJob[],
  ownUid: string | undefined,
  clock: SiteClock,
): PartitionedJob[] {
  const running = new Map<string, number>();
  for (const line of lines)
    if (!isPending(line) && !hasEnded(line)) running.set(line.id, (running.get(line.id) ?? 0) + 1);

  const jobs = new Map<string, PartitionedJob>();
  // Two answers of `sacct` may show one task, first waiting and then begun.
  const add = (job: PartitionedJob) => {
    if (jobs.get(job.id)?.startMs === undefined) jobs.set(job.id, job);
  };
  let tasksLeft = MOST_TASKS;
  // `squeue` sorts by priority, which changes, and the same tasks should be left out each time.
  for (const line of lines.toSorted((a, b) => a.submittedMs - b.submittedMs || +a.id - +b.id)) {
    const job = jobOf(line, ownUid, clock);
    if (!job) continue;
    if (line.tasks.length === 0) {
      add(job);
      continue;
    }
    const indexes = firstIndexes(
      line.tasks,
      Math.min(LARGEST_ARRAY, Math.max(FEW_TASKS, tasksLeft)),
    );
    if (indexes.length > 1) tasksLeft -= indexes.length;
    // A line has one reason for all its tasks, though a throttle lets only the first few start.
    const room = isPending(line) ? line.throttle - (running.get(line.id) ?? 0) : Infinity;
    for (const [place, index] of indexes.entries())
      add({ ...job, id: `${job.id}_${index}`, isHeld: job.isHeld || place >= room });
  }
  return [...jobs.values()];
}

function jobOf(line: SlurmJob, ownUid: string | undefined, clock: SiteClock) {
  const { uid, partitions, cpus, gpus, limitMs, submittedMs } = line;
  const submitMs = clock.ours(submittedMs);
  if (submitMs === undefined || cpus === 0 || !uid) return undefined;
  // Until they have happened, Slurm gives its own forecast of the start and of the end.
  const hasBegun = !isPending(line) && !line.cancelledWhilePending;
  const startMs = hasBegun ? clock.ours(Math.max(line.startMs, submittedMs)) : undefined;
  const isOver = hasEnded(line) || line.phase === 'exiting';
  const endMs = Math.max(clock.ours(line.endMs) ?? 0, startMs ?? submitMs);
  return {
    // A job that is requeued keeps its number, and waits anew from a later time.
    id: `${submittedMs}:${line.id}`,
    user: uid === ownUid ? OWN_USER : uid,
    partitions,
    queue: undefined,
    cpus,
    gpus,
    limitMs,
    submitMs,
    startMs,
    endMs: isOver ? endMs : undefined,
    isHeld:
      startMs === undefined && (HELD.test(line.reason) || /HOLD|SPECIAL_EXIT/.test(line.state)),
  };
}
