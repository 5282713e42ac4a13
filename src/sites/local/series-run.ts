import { SERIES_MS } from '../series.ts';
import type { EndReport } from '../site.ts';
import { JobRun, type StopCause } from './job-run.ts';
import type { Command, SeriesStatus } from './protocol.ts';
import type { Spawner, Executions } from './spawner.ts';

export interface SeriesListener {
  /** The leader has begun; or a follower has, and is going to run on alone. */
  onGroup(id: number): void;
  /** Every command has ended or never will begin, except perhaps one that runs on. */
  onStatus(status: SeriesStatus): void;
}

/** A leader and any followers, from their launch until the last process has gone. */
export class SeriesRun {
  /** Never rejects. */
  readonly ended: Promise<void>;
  /** The last that was given to the listener. */
  status: SeriesStatus | undefined;
  private readonly started: Executions;
  private readonly reports: EndReport[] = [];
  private readonly stops = new Map<number, StopCause>();
  private current: JobRun | undefined;
  private haltTimer: NodeJS.Timeout | undefined;

  constructor(
    commands: readonly Command[],
    spawner: Spawner,
    private readonly listener: SeriesListener,
  ) {
    this.started = spawner.run(commands);
    void this.started.executions[0]!.group.then((id) => id !== undefined && listener.onGroup(id));
    if (commands.length === 1) this.status = [null];
    // It repeats, since a launcher that is slow to start misses the first.
    else this.haltTimer = setInterval(() => void this.cutOff(), SERIES_MS);
    this.ended = this.run();
  }

  /** A follower that has not begun never does, or is stopped as it begins. */
  stop(place: number, cause: StopCause): void {
    this.started.halt();
    if (place === this.reports.length) this.current?.stop(cause);
    else if (!this.stops.has(place)) this.stops.set(place, cause);
  }

  stopAll(cause: StopCause): void {
    for (const place of this.started.executions.keys()) this.stop(place, cause);
  }

  private async run(): Promise<void> {
    for (const [place, execution] of this.started.executions.entries()) {
      this.current = new JobRun(execution);
      const cause = this.stops.get(place);
      if (cause) this.current.stop(cause);
      this.reports.push(await this.current.ended);
    }
    this.publish(this.reports);
  }

  /** Lets no more commands begin. Once it is certain which is the last, the others are reported without waiting for it. */
  private async cutOff(): Promise<void> {
    const { executions, halt } = this.started;
    halt();
    const groups = await Promise.all(executions.map(({ group }) => group));
    const last = groups.findLastIndex((id) => id !== undefined);
    // One that was stopped may still be dying, though the next has begun.
    while (this.reports.length < last) await this.current?.ended;
    if (this.status || this.reports.length !== last) return;
    if (last > 0) this.listener.onGroup(groups[last]!);
    const unstarted = { how: 'unstarted', endedMs: Date.now() } as const;
    this.publish(
      executions.map((_, place) => this.reports[place] ?? (place > last ? unstarted : null)),
    );
  }

  private publish(status: SeriesStatus): void {
    clearInterval(this.haltTimer);
    this.status = status;
    this.listener.onStatus(status);
  }
}
