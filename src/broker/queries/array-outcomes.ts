import type { ArrayDetail } from '../../api/job-detail.ts';
import type { JobDetail } from '../../api/schemas.ts';
import { isFinal } from '../../model/job.ts';
import { SECOND_MS, withoutRoundingError } from '../../model/units.ts';
import type { AttemptRecord, JobRecord } from '../store/records.ts';

const MOST_REASONS_COUNTED = 1000;
const MOST_REASONS_SHOWN = 10;
const MOST_IDS = 5;

/** By the field of a job's detail, the option behind it. */
const OPTIONS = Object.entries({
  cpus: 'cpus',
  memoryBytes: 'memoryBytes',
  gpus: 'gpus',
  limitSeconds: 'limitMs',
  priority: 'priority',
  deadline: 'deadlineMs',
} as const);

/** Adds up where an array's tasks ran, how they ended, and what they used. */
export class ArrayOutcomes {
  private readonly counts = { heldTasks: 0, skippedTasks: 0, measuredTasks: 0 };
  private readonly failures = new Map<string, ArrayDetail['failures'][number]>();
  private readonly places = new Map<string, ArrayDetail['places'][number]>();
  private readonly runSeconds: number[] = [];
  private readonly differing = new Set<string>();
  private first: JobRecord | undefined;
  private cpuSeconds = 0;
  private askedCpuSeconds = 0;
  private peakMemoryBytes: number | null = null;

  /** @param attempt is the one behind the task's state, if it has begun. */
  add(task: JobRecord, attempt: AttemptRecord | undefined): void {
    const { needs } = (this.first ??= task);
    for (const [field, option] of OPTIONS)
      if (task.needs[option] !== needs[option]) this.differing.add(field);
    if (task.state === 'queued' && task.needs.hold) this.counts.heldTasks++;
    if (task.skipped) this.counts.skippedTasks++;
    else if (isFinal(task.state) && task.state !== 'completed') this.addFailure(task);
    if (attempt) this.addAttempt(task, attempt);
  }

  usage(): JobDetail['usage'] {
    const { peakMemoryBytes } = this;
    const cpuSeconds = this.counts.measuredTasks > 0 ? withoutRoundingError(this.cpuSeconds) : null;
    return cpuSeconds === null && peakMemoryBytes === null ? null : { cpuSeconds, peakMemoryBytes };
  }

  detail({ command, files, maxRunning }: JobRecord): ArrayDetail {
    const times = Float64Array.from(this.runSeconds).sort();
    const middle = (times.length - 1) / 2;
    const mostFirst = (a: { tasks: number }, b: { tasks: number }) => b.tasks - a.tasks;
    return {
      command: [...command],
      inputs: [...(files?.inputs ?? [])],
      outputs: [...(files?.outputs ?? [])],
      maxRunning,
      differing: [...this.differing],
      ...this.counts,
      failures: [...this.failures.values()].sort(mostFirst).slice(0, MOST_REASONS_SHOWN),
      places: [...this.places.values()].sort(mostFirst),
      runSeconds:
        times.length === 0
          ? null
          : {
              least: times[0]!,
              median: (times[Math.floor(middle)]! + times[Math.ceil(middle)]!) / 2,
              most: times.at(-1)!,
            },
      askedCpuSeconds: withoutRoundingError(this.askedCpuSeconds),
    };
  }

  private addFailure({ id, state, reason }: JobRecord): void {
    const key = `${state} ${reason ?? ''}`;
    if (!this.failures.has(key) && this.failures.size === MOST_REASONS_COUNTED) return;
    const group = this.failures.get(key) ?? { state, reason, tasks: 0, firstIds: [] };
    if (group.tasks++ < MOST_IDS) group.firstIds.push(id);
    this.failures.set(key, group);
  }

  private addAttempt({ state, needs }: JobRecord, attempt: AttemptRecord): void {
    const { site, pool, startedMs, endedMs, usage } = attempt;
    const key = `${site}/${pool}`;
    this.places.set(key, { site, pool, tasks: (this.places.get(key)?.tasks ?? 0) + 1 });
    if (endedMs === null) return;
    const seconds = Math.max(0, endedMs - startedMs) / SECOND_MS;
    if (state === 'completed') this.runSeconds.push(seconds);
    if (usage?.peakMemoryBytes !== undefined)
      this.peakMemoryBytes = Math.max(this.peakMemoryBytes ?? 0, usage.peakMemoryBytes);
    if (usage?.cpuSeconds === undefined) return;
    this.counts.measuredTasks++;
    this.cpuSeconds += usage.cpuSeconds;
    this.askedCpuSeconds += needs.cpus * seconds;
  }
}
