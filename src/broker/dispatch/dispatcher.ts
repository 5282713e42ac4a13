import { EventEmitter, once } from 'node:events';
import { GridlarkError, messageOf } from '../../model/errors.ts';
import { HOUR_MS, SECOND_MS } from '../../model/units.ts';
import type { BrokerParts } from '../broker.ts';
import type { Sliced } from '../slices.ts';
import type { PolicyWork } from './scheduler.ts';

/** How long to wait after a fault, such as a full disk, before trying again. */
const RETRY_MS = 2 * SECOND_MS;

type Parts = Pick<
  BrokerParts,
  'store' | 'clock' | 'scheduler' | 'slicer' | 'policy' | 'onFault' | 'log'
>;

/**
 * The broker's loop, and the only place that changes jobs on disk. Each step makes a change, lets the
 * scheduler decide, commits all of it in one transaction, and only then acts. The store is the truth:
 * when a step fails, the scheduler's memory is thrown away and rebuilt exactly as after a restart.
 */
export class Dispatcher {
  /** Whether the last step failed. */
  failing = false;
  private readonly events = new EventEmitter().setMaxListeners(0);
  private cancelWake: (() => void) | undefined;
  private phase: 'paused' | 'scheduling' | 'closed' = 'paused';

  constructor(private readonly parts: Parts) {}

  /** Begins to run rounds. Until then, steps only record changes and ends, unless a batch needs a round for a quote. */
  start(): void {
    this.phase = 'scheduling';
    this.step();
  }

  /** Makes a change, runs a round, and commits both or neither. */
  step<T>(change: (nowMs: number) => T = () => undefined as T): T {
    const { scheduler, clock } = this.parts;
    this.recover();
    const nowMs = (scheduler.stepMs = clock.now());
    const result = this.commit(() => {
      const changed = change(nowMs);
      scheduler.advance({ runsRound: this.phase !== 'paused' });
      return changed;
    });
    this.failing = false;
    this.sleep(nowMs);
    return result;
  }

  /** Makes a change of any size, with a step for each slice of it. */
  change<T>(work: Sliced<T>): Promise<T> {
    return this.parts.slicer.run(work, (slice) => this.step(slice));
  }

  /** Resolves after the next commit, or once the signal aborts. */
  async nextCommit(signal?: AbortSignal): Promise<void> {
    await once(this.events, 'commit', { signal }).catch(() => undefined);
  }

  /** Calls the listener last in every transaction, so that what it stores is committed with the change. */
  beforeCommit(listener: () => void): void {
    this.events.on('beforeCommit', listener);
  }

  /** Calls the listener after every commit, until the function that it returns is called. */
  onCommit(listener: () => void): () => void {
    this.events.on('commit', listener);
    return () => this.events.off('commit', listener);
  }

  /** Sets the time of the next step that nobody asks for. */
  wakeAfter(delayMs: number): void {
    this.cancelWake?.();
    if (this.phase === 'closed' || delayMs === Infinity) return;
    // Timers stand still while a machine sleeps and overflow after 24 days, so long ones are split.
    this.cancelWake = this.parts.clock.after(Math.min(delayMs, HOUR_MS), () => {
      try {
        this.step();
      } catch (error) {
        this.parts.onFault(error);
      }
    });
  }

  close(): void {
    this.phase = 'closed';
    this.cancelWake?.();
    try {
      this.parts.scheduler.savePolicy();
    } catch (error) {
      // Only the last few seconds of experience are lost, which must not keep the broker from stopping.
      this.parts.log.warn(`what the policy has just learnt is not saved: ${messageOf(error)}`);
    }
  }

  /** An action of the recovery may fail and undo it. A step would then lose the news of running jobs. */
  private recover(): void {
    const { scheduler } = this.parts;
    for (let tries = 0; !scheduler.isRecovered; tries++) {
      this.failing ||= tries === 2;
      if (tries === 2) throw new Error('the jobs that were running could not be picked up again');
      this.commit(() => scheduler.recover());
    }
  }

  private commit<T>(change: () => T): T {
    const { store, scheduler, onFault } = this.parts;
    let result: T;
    try {
      result = store.transaction(() => {
        const changed = change();
        this.events.emit('beforeCommit');
        return changed;
      });
    } catch (error) {
      this.failing = !(error instanceof GridlarkError);
      this.startOver();
      throw error;
    }
    try {
      for (const act of scheduler.actions.splice(0)) act();
      for (const request of scheduler.workRequests.splice(0)) void this.work(request);
    } catch (error) {
      // The change itself is safe on disk, so whoever asked for it must not hear that it failed.
      this.startOver();
      onFault(error);
    }
    this.events.emit('commit');
    return result;
  }

  private startOver(): void {
    this.parts.scheduler.discard();
    this.wakeAfter(RETRY_MS);
  }

  private async work({ input, isWanted, answer }: PolicyWork): Promise<void> {
    try {
      const result = await this.parts.policy.work(input);
      if (this.phase !== 'closed' && isWanted()) this.step((nowMs) => answer(result, nowMs));
    } catch (error) {
      if (this.phase === 'closed') return;
      // The policy would wait for its answer for ever, so it is started afresh.
      if (isWanted()) this.startOver();
      this.parts.onFault(error);
    }
  }

  private sleep(nowMs: number): void {
    const { scheduler } = this.parts;
    if (!scheduler.isLoaded) return;
    const wakeMs = this.phase === 'paused' ? Infinity : scheduler.engine.nextWakeMs;
    this.wakeAfter(scheduler.isBehind ? 0 : wakeMs - nowMs);
  }
}
