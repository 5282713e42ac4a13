import { fitsWithin, type Resources } from '../../model/resources.ts';
import type { Run } from '../policy.ts';
import { Placement, type Fit } from './fit.ts';
import type { Part } from './lay-out.ts';
import { NodePlan, type Span } from './node-plan.ts';

/** How many of the nodes that were last freed are remembered. */
const MOST_FREED = 256;

/** Which of a pool's nodes its runs hold. */
export class NodeUse {
  /** It has no times: all that runs hold is taken for ever. */
  readonly now: Span = { plan: new NodePlan(), startMs: 0, endMs: Infinity };
  /** By the runs' expected ends. */
  readonly expected = new NodePlan();
  private changes = 0;
  private freed: Part[] = [];
  private freedBefore = 0;
  /** The last answers of `place`, since a deep queue asks the same again and again. */
  private readonly answers = new WeakMap<
    Fit,
    { placement?: Placement; changes: number; freed: number }
  >();

  add({ held, expectedEndMs }: Run): void {
    if (!(held instanceof Placement)) return;
    this.changes++;
    this.now.plan.take(held.parts, -Infinity, Infinity);
    this.expected.take(held.parts, -Infinity, expectedEndMs);
  }

  remove({ held, expectedEndMs }: Run): void {
    if (!(held instanceof Placement)) return;
    this.changes++;
    this.now.plan.release(held.parts, -Infinity, Infinity);
    this.expected.release(held.parts, -Infinity, expectedEndMs);
    if (this.freed.length > MOST_FREED) {
      this.freedBefore += this.freed.length;
      this.freed = [];
    }
    for (const part of held.parts) this.freed.push(part);
  }

  /** Call it before the run's expected end is changed. */
  moveEnd({ held, expectedEndMs }: Run, endMs: number): void {
    if (!(held instanceof Placement)) return;
    this.expected.release(held.parts, endMs, expectedEndMs);
    this.expected.take(held.parts, expectedEndMs, endMs);
  }

  isFree(held: Resources): boolean {
    return !(held instanceof Placement) || this.now.plan.fits(held.parts, 0, Infinity);
  }

  /** A copy of `now` in which these runs hold nothing. */
  without(runs: readonly Pick<Run, 'held'>[]): Span {
    const plan = this.now.plan.copy();
    for (const { held } of runs)
      if (held instanceof Placement) plan.release(held.parts, -Infinity, Infinity);
    return { ...this.now, plan };
  }

  /** The nodes that such a job would get now. */
  place(fit: Fit): Placement | undefined {
    const known = this.answers.get(fit);
    if (known?.changes === this.changes) return known.placement;
    const isStillFull = known && !known.placement && !this.freedAnyFor(fit, known.freed);
    const placement = isStillFull ? undefined : fit.place([this.now]);
    const freed = this.freedBefore + this.freed.length;
    this.answers.set(fit, { placement, changes: this.changes, freed });
    return placement;
  }

  private freedAnyFor({ usable }: Fit, since: number): boolean {
    if (since < this.freedBefore) return true;
    return this.freed
      .slice(since - this.freedBefore)
      .some((part) =>
        usable.some(
          ({ shape, least }) =>
            shape === part.shape && fitsWithin(least, this.now.plan.freeAt(part, 0)),
        ),
      );
  }
}
