import type { Entry } from './entry.ts';

/**
 * The jobs whose ends nobody can tell: those that are held or may continue after their limits, and all that
 * wait for one of them. They are promised nothing.
 */
export class OpenEnds {
  private readonly causes = new Set<Entry>();
  /** By the id of a job or an array, the job that leaves its end open. It is found when it is needed. */
  private causeById: Map<string, Entry> | undefined;

  constructor(private readonly waitersOf: (id: string) => Iterable<Entry>) {}

  add(job: Entry): void {
    if (isCause(job)) this.causes.add(job);
    this.causeById = undefined;
  }

  delete(job: Entry): void {
    if (this.causes.size === 0) return;
    this.causes.delete(job);
    this.causeById = undefined;
  }

  /** Why the job's end is open, if it is. The job need not have arrived. */
  why(job: Entry): string | undefined {
    if (isCause(job)) return `it ${stateOf(job)}`;
    if (this.causes.size === 0 || job.after.length === 0) return undefined;
    const causeById = (this.causeById ??= this.findCauses());
    const cause = job.after.map((id) => causeById.get(id)).find(Boolean);
    return cause && `it waits for job ${cause.id}, which ${stateOf(cause)}`;
  }

  private findCauses(): Map<string, Entry> {
    const causeById = new Map<string, Entry>();
    const mark = ({ id, array }: Entry, cause: Entry) => {
      for (const name of [id, array?.id ?? id])
        if (!causeById.has(name)) causeById.set(name, cause);
    };
    for (const cause of this.causes) mark(cause, cause);
    // The loop also visits what is added while it runs.
    for (const [id, cause] of causeById) for (const job of this.waitersOf(id)) mark(job, cause);
    return causeById;
  }
}

const isCause = (job: Entry) => job.hold || job.mayContinue;

const stateOf = (job: Entry) => (job.hold ? 'is held' : 'may continue after its limit');
