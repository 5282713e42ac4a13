/** When a job that must wait should have its nodes, and which jobs may pass it. */
import { debit, type Resources } from '../../model/resources.ts';
import type { PoolState } from '../state/pool.ts';
import type { Room } from '../policy.ts';
import { Placement, type Fit } from './fit.ts';
import { changesToPass, type Span } from './node-plan.ts';

/** What the nodes have free when a waiting job is to start, less what it will take. */
export class Claim {
  private readonly blocked = new Set<Fit>();

  constructor(readonly left: Span) {}

  /** Counts a job that has started, and will still run then. */
  add(held: Resources): void {
    if (held instanceof Placement) this.left.plan.take(held.parts, -Infinity, Infinity);
  }

  /** Whether such a job could start now, and still run then. Nodes only fill during a round, so a no is kept. */
  allows(fit: Fit, now: Span): boolean {
    if (this.blocked.has(fit)) return false;
    if (!fit.place([now, this.left])) this.blocked.add(fit);
    return !this.blocked.has(fit);
  }
}

/** As `Pool.firstRoom`, for a job that needs placing. */
export function firstRoomOnNodes(pool: PoolState, fit: Fit, nowMs: number): Room | undefined {
  const plan = pool.nodeUse.expected;
  let atMs = pool.running.firstRoom(fit.held, pool.free, nowMs)?.atMs ?? Infinity;
  for (let tries = 0; atMs < Infinity; tries++) {
    const placement = fit.place([{ plan, startMs: atMs, endMs: atMs }]);
    if (!placement) {
      atMs = plan.nextTryMs(fit, 1, atMs, changesToPass(tries));
      continue;
    }
    const ofTotals = pool.running.firstRoom(placement, pool.free, nowMs);
    if (!ofTotals) return undefined;
    atMs = Math.max(atMs, ofTotals.atMs);
    const spare = pool.running.freeBy(atMs, pool.free);
    debit(spare, placement);
    const left = { plan: plan.copy(), startMs: atMs, endMs: atMs };
    left.plan.take(placement.parts, atMs, Infinity);
    return { atMs, spare, claim: new Claim(left) };
  }
  return undefined;
}
