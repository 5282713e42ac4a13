import { SERIES_MS } from '../series.ts';
import type { EndReport } from '../site.ts';
import { ProcessGroup, type StopCause } from './process-group.ts';
import type { Command, Standing } from './protocol.ts';
import type { Spawner, Turns } from './spawner.ts';

export interface SeriesListener {
  /** The leader has begun; or a follower has, and is going to run on alone. */
  onGroup(id: number): void;
  /** Every command has ended or never will begin, except perhaps one that runs on. */
  onNews(standing: Standing): void;
}

/** A leader and any followers, from their hand-over until the last process has gone. */
export class SeriesRun {
  /** Never rejects. */
  readonly ended: Promise<void>;
  /** As last told to the listener. */
  standing: Standing | undefined;
  private readonly handed: Turns;
  private readonly reports: EndReport[] = [];
  private readonly stops = new Map<number, StopCause>();
  private current: ProcessGroup | undefined;
  private haltTimer: NodeJS.Timeout | undefined;

  constructor(
    commands: readonly Command[],
    spawner: Spawner,
    private readonly listener: SeriesListener,
  ) {
    this.handed = spawner.run(commands);
    void this.handed.turns[0]!.group.then((id) => id !== undefined && listener.onGroup(id));
    if (commands.length === 1) this.standing = [null];
    // It repeats, since a launcher that is slow to start misses the first.
    else this.haltTimer = setInterval(() => void this.closeDoors(), SERIES_MS);
    this.ended = this.run();
  }

  /** A follower that has not begun never does, or is stopped as it begins. */
  stop(place: number, cause: StopCause): void {
    this.handed.halt();
    if (place === this.reports.length) this.current?.stop(cause);
    else if (!this.stops.has(place)) this.stops.set(place, cause);
  }

  stopAll(cause: StopCause): void {
    for (const place of this.handed.turns.keys()) this.stop(place, cause);
  }

  private async run(): Promise<void> {
    for (const [place, turn] of this.handed.turns.entries()) {
      this.current = new ProcessGroup(turn);
      const cause = this.stops.get(place);
      if (cause) this.current.stop(cause);
      this.reports.push(await this.current.ended);
    }
    this.tell(this.reports);
  }

  /** The time is up. Once it is certain which command is the last, the rest need not wait for its end. */
  private async closeDoors(): Promise<void> {
    const { turns, halt } = this.handed;
    halt();
    const groups = await Promise.all(turns.map(({ group }) => group));
    const last = groups.findLastIndex((id) => id !== undefined);
    // One that was stopped may still be dying, though the next has begun.
    while (this.reports.length < last) await this.current?.ended;
    if (this.standing || this.reports.length !== last) return;
    if (last > 0) this.listener.onGroup(groups[last]!);
    const unstarted = { how: 'unstarted', endedMs: Date.now() } as const;
    this.tell(turns.map((_, place) => this.reports[place] ?? (place > last ? unstarted : null)));
  }

  private tell(standing: Standing): void {
    clearInterval(this.haltTimer);
    this.standing = standing;
    this.listener.onNews(standing);
  }
}
