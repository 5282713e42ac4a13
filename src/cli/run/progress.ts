import { SingleBar } from 'cli-progress';
import { fellShort, isHeld } from '../../api/job-text.ts';
import type { JobStatus } from '../../api/schemas.ts';
import { submissionNumberOf } from '../../model/array.ts';
import { isFinal } from '../../model/job.ts';
import { complain } from '../output/print.ts';

type Standing = Pick<JobStatus, 'state' | 'skipped'>;

const CLEAR_LINE = '\r\x1b[K';

/** A bar, which shows only in a terminal. */
export class Progress {
  private readonly states = new Map<string, Standing>();
  private readonly counts = { ended: 0, running: 0, unsuccessful: 0 };
  private readonly held = new Set<number>();
  private stopped = false;
  private readonly bar = new SingleBar({
    format:
      '{bar} {value}/{total} ended | {running} running | {unsuccessful} unsuccessful | {duration_formatted}',
    barsize: 24,
    clearOnComplete: true,
    linewrap: true,
  });

  update(changed: readonly JobStatus[]): void {
    for (const { id, state, skipped } of changed) {
      const before = this.states.get(id);
      if (before) this.count(before, -1);
      this.count({ state, skipped }, 1);
      this.states.set(id, { state, skipped });
    }
    if (this.stopped) return;
    this.sayHeld(changed);
    if (this.bar.isActive) this.bar.update(this.counts.ended, this.counts);
    else this.bar.start(this.states.size, this.counts.ended, this.counts);
  }

  /** Prints a message in the bar's place. The bar is drawn again below it. */
  warn(message: string): void {
    if (this.bar.isActive) process.stderr.write(CLEAR_LINE);
    complain(message);
  }

  stop(): void {
    this.stopped = true;
    this.bar.stop();
  }

  /** Once for each job or array. The run would otherwise wait with no sign of why. */
  private sayHeld(changed: readonly JobStatus[]): void {
    for (const { id } of changed.filter(isHeld)) {
      const whole = submissionNumberOf(id);
      if (!this.held.has(whole))
        this.warn(`job ${id} is held, and waits for "gridlark release ${whole}"`);
      this.held.add(whole);
    }
  }

  private count({ state, skipped }: Standing, step: number): void {
    if (state === 'running') this.counts.running += step;
    if (isFinal(state)) this.counts.ended += step;
    if (fellShort({ state, skipped })) this.counts.unsuccessful += step;
  }
}
