import type { Pool } from '../engine/policy.ts';
import { Random } from '../methods/random.ts';
import { badInput } from '../model/errors.ts';
import { MAX_REQUEUES } from '../model/recovery.ts';
import type { FailureCounts } from '../model/results.ts';
import { SECOND_MS } from '../model/units.ts';
import { EventQueue, type TimedEvent } from './event-queue.ts';

/** The faults to inject into a replay. */
export interface Failures {
  /** Each pool is up and down in turn, for times drawn from exponential distributions with these means. */
  readonly outages?: { readonly meanUpMs: number; readonly meanDownMs: number };
  /** The share of attempts that hang, from 0 to 1. */
  readonly stallShare?: number;
  /** Whether a job that a fault has hit is rescheduled. By default, it is. */
  readonly requeue?: boolean;
}

export function checkFailures({ outages, stallShare = 0 }: Failures): void {
  const means = outages ? [outages.meanUpMs, outages.meanDownMs] : [];
  if (!means.every((meanMs) => meanMs >= SECOND_MS && meanMs < Infinity))
    throw badInput('the mean times up and down must each be a second or more');
  if (!(stallShare >= 0 && stallShare <= 1))
    throw badInput('the share of attempts that stall must be from none to all');
}

/** A pool goes down, or comes back. `index` is the pool's. */
export interface PoolChange extends TimedEvent {
  readonly up: boolean;
}

/** The capacity of a pool that is down. */
export const DOWN = { cpus: 0, memoryBytes: 0, gpus: 0 };

const ATTEMPTS = MAX_REQUEUES + 1;

/** Draws the faults of one replay. No draw depends on the schedule, so every policy meets the same ones. */
export class Faults {
  readonly counts = { outages: 0, stalls: 0, requeued: 0, lost: 0 } satisfies FailureCounts;
  private readonly changes = new EventQueue<PoolChange>();
  private readonly generators: readonly Random[];
  /** For each job and each of its attempts, 1 if that attempt hangs. */
  private readonly stalling: Uint8Array;
  private readonly hits: Uint8Array;
  private poolsDown = 0;

  constructor(
    private readonly failures: Failures,
    seed: number,
    { pools, jobs, fromMs }: { pools: readonly Pool[]; jobs: number; fromMs: number },
  ) {
    const seeds = new Random(seed);
    const stallGenerator = new Random(seeds.seed());
    const { stallShare = 0 } = failures;
    this.stalling = new Uint8Array(jobs * ATTEMPTS).map(() =>
      Number(stallGenerator.next() < stallShare),
    );
    this.hits = new Uint8Array(jobs);
    this.generators = pools.map(() => new Random(seeds.seed()));
    for (const { index } of pools) this.drawNext({ index, atMs: fromMs, up: true });
  }

  get nextMs(): number {
    return this.changes.nextMs;
  }

  get allUp(): boolean {
    return this.poolsDown === 0;
  }

  takeDue(nowMs: number): PoolChange | undefined {
    const due = this.changes.takeDue(nowMs);
    if (!due) return undefined;
    this.poolsDown += due.up ? -1 : 1;
    if (!due.up) this.counts.outages++;
    this.drawNext(due);
    return due;
  }

  /** Whether the job's present attempt hangs. */
  stalls(job: number): boolean {
    return this.stalling[job * ATTEMPTS + this.hits[job]!] === 1;
  }

  /** What becomes of a job that a fault has hit. */
  hit(job: number): 'requeued' | 'lost' {
    const { requeue = true } = this.failures;
    const outcome = requeue && this.hits[job]!++ < MAX_REQUEUES ? 'requeued' : 'lost';
    this.counts[outcome]++;
    return outcome;
  }

  private drawNext({ index, atMs, up }: PoolChange): void {
    const { outages } = this.failures;
    if (!outages) return;
    const meanMs = up ? outages.meanUpMs : outages.meanDownMs;
    const spellMs = 1 + Math.floor(-meanMs * Math.log(1 - this.generators[index]!.next()));
    this.changes.add({ index, atMs: atMs + spellMs, up: !up });
  }
}
