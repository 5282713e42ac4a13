import { SortedList } from '../containers/sorted-list.ts';
import type { Decision } from '../decision.ts';
import type { Copy } from '../engine.ts';
import type { Run } from '../policy.ts';
import { expectedOfRun, type ExpectedRun, type Predictor } from './expected-run.ts';

/** The most effort to spend, where a round costs 1 for each unfinished job. It is enough for 400 jobs. */
const MOST_EFFORT = 100_000;
/** The slow work that a policy asks for costs about as much as this many rounds. */
const ROUNDS_PER_WORK = 5;

/** A job's run in the copy. */
export interface Foreseen extends ExpectedRun {
  readonly run: Run;
}

/**
 * Runs the policy ahead on a copy of the engine. Each job takes its predicted time, and no others arrive. It
 * goes only as far as it is asked.
 */
export class Lookahead {
  effort = 0;
  private readonly foreseen = new Map<string, Foreseen>();
  private readonly ends = new SortedList<Foreseen>(
    (a, b) => a.finishMs - b.finishMs || a.run.job.sequence - b.run.job.sequence,
  );
  /** The runs that wait in foreign queues. */
  private readonly pending = new Set<Foreseen>();

  /**
   * @param runs those of the copy, including any that have released their CPUs.
   * @param startsLeft how many starts can be trusted. Later ones could be changed by jobs that the copy lacks.
   */
  constructor(
    private readonly copy: Copy,
    runs: readonly Run[],
    private readonly predictMs: Predictor,
    private nowMs: number,
    private startsLeft = Infinity,
  ) {
    for (const run of runs) this.follow(run);
  }

  /** Undefined if the job does not start within reach. */
  of(id: string): Foreseen | undefined {
    const { engine } = this.copy;
    // A job that may yet be moved is followed until its place is settled.
    const isOpen = () => {
      const job = engine.job(id);
      return job && (!job.run || job.run.pending || job.restartable);
    };
    while (isOpen() && this.step());
    return this.foreseen.get(id);
  }

  /** Runs a round at once, as a submission does. */
  decide(): void {
    const { engine } = this.copy;
    do this.effort += engine.size;
    while (this.carryOut(engine.decide(this.nowMs)));
  }

  /** Goes on to the next event. Returns false if there is none, or it is out of reach. */
  private step(): boolean {
    const { ends, pending } = this;
    const { engine } = this.copy;
    let nextMs = Math.min(ends.first?.finishMs ?? Infinity, engine.nextWakeMs);
    for (const { startMs } of pending) nextMs = Math.min(nextMs, startMs);
    if (nextMs === Infinity || this.effort >= MOST_EFFORT || this.startsLeft <= 0) return false;
    const nowMs = (this.nowMs = Math.max(this.nowMs, nextMs));
    for (const each of pending)
      if (each.startMs <= nowMs && pending.delete(each))
        engine.onBegin(each.run.job.id, each.startMs, nowMs);
    for (let next = ends.first; next && next.finishMs <= nowMs; next = ends.first) {
      ends.delete(next);
      engine.onEnd(next.run.job.id, 'completed', nowMs);
    }
    this.decide();
    return true;
  }

  /** Returns whether anything was reported back, so that the engine must decide again. */
  private carryOut(decisions: readonly Decision[]): boolean {
    const { engine, policy } = this.copy;
    let reported = false;
    for (const decision of decisions) {
      if (decision.type === 'start') {
        this.startsLeft--;
        this.follow(decision.run);
      } else if (decision.type === 'stop' || decision.type === 'withdraw') {
        this.requeue(decision.run);
        reported = true;
      } else if (decision.type === 'work') {
        this.effort += ROUNDS_PER_WORK * engine.size;
        engine.onAnswer(decision.requestId, policy.work?.(decision.input) ?? null, this.nowMs);
        reported = true;
      }
    }
    return reported;
  }

  private follow(run: Run): void {
    const foreseen = { ...expectedOfRun(run, this.predictMs, this.nowMs), run };
    this.foreseen.set(run.job.id, foreseen);
    this.ends.add(foreseen);
    if (run.pending) this.pending.add(foreseen);
  }

  private requeue({ job: { id } }: Run): void {
    const foreseen = this.foreseen.get(id)!;
    this.foreseen.delete(id);
    this.ends.delete(foreseen);
    this.pending.delete(foreseen);
    this.copy.engine.onEnd(id, 'requeued', this.nowMs);
  }
}
