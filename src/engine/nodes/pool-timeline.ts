import type { Resources } from '../../model/resources.ts';
import type { Job, Run } from '../policy.ts';
import { Timeline } from '../reservations/timeline.ts';
import type { PoolState } from '../state/pool.ts';
import { Placement, type Fit } from './fit.ts';
import { changesToPass, NodePlan, type Span } from './node-plan.ts';

/**
 * A timeline that knows the pool's nodes. Given a job, it counts what the job would hold there, and finds it
 * nodes. Given what a job holds, it keeps to those very nodes.
 */
export class PoolTimeline extends Timeline {
  private plan = new NodePlan();
  /** What the runs hold, by job id. It is filled before any copy is made. */
  private ofRuns: Map<string, Resources> | undefined;
  /** What `take` gave each job, for `release`. Copies share it until one changes it. */
  private taken: Map<string, Resources> | undefined;
  private ownsTaken = false;

  constructor(
    private readonly pool: PoolState,
    from: Timeline,
  ) {
    super(from);
  }

  override copy(): PoolTimeline {
    const copy = new PoolTimeline(this.pool, this);
    copy.plan = this.plan.copy();
    copy.ofRuns = this.ofRuns;
    copy.taken = this.taken;
    this.ownsTaken = false;
    return copy;
  }

  /** Returns what the job holds. If no nodes have room, that is only an amount. */
  override take(need: Resources, startMs: number, endMs: number): Resources {
    const fit = this.pool.fitOf(need);
    const held = !fit ? need : (this.roomFor(need, startMs, endMs) ?? fit.held);
    if (fit?.needsPlacing) this.takenToChange().set((need as Job).id, held);
    if (held instanceof Placement) this.plan.take(held.parts, startMs, endMs);
    return super.take(held, startMs, endMs);
  }

  override release(need: Resources, startMs: number, endMs: number): void {
    const held = this.heldBy(need);
    if (held !== need && this.taken?.has((need as Job).id))
      this.takenToChange().delete((need as Job).id);
    if (held instanceof Placement) this.plan.release(held.parts, startMs, endMs);
    super.release(held, startMs, endMs);
  }

  /** Counts a run that the totals at the start have counted already, up to its end. */
  endRun({ job, held }: Run, endMs: number): void {
    if (held instanceof Placement) {
      (this.ofRuns ??= new Map()).set(job.id, held);
      this.plan.take(held.parts, -Infinity, endMs);
    }
    super.release(held, endMs, Infinity);
  }

  /**
   * What the job would hold in this interval, if it fits. It keeps to the nodes of its reservation if it can.
   * @param others in which those nodes must be free too.
   */
  roomFor(need: Resources, startMs: number, endMs: number, others: readonly Span[] = []) {
    const fit = this.pool.fitOf(need);
    const least = fit?.held ?? need;
    if (super.firstShortageMs(least, startMs, endMs) !== undefined) return undefined;
    if (need instanceof Placement)
      return this.plan.fits(need.parts, startMs, endMs) ? need : undefined;
    if (!fit?.needsPlacing) return least;
    const spans = [...others, { plan: this.plan, startMs, endMs }];
    const own = (need as Job).reservation?.held;
    const isFree = ({ parts }: Placement) =>
      spans.every((span) => span.plan.fits(parts, span.startMs, span.endMs));
    const placement = fit.made(own) && isFree(own) ? own : fit.place(spans);
    return placement && super.firstShortageMs(placement, startMs, endMs) === undefined
      ? placement
      : undefined;
  }

  override fits(need: Resources, startMs: number, endMs: number): boolean {
    return this.roomFor(need, startMs, endMs) !== undefined;
  }

  override firstShortageMs(need: Resources, startMs: number, endMs: number): number | undefined {
    const fit = this.pool.fitOf(need);
    const ofTotalsMs = super.firstShortageMs(fit?.held ?? need, startMs, endMs);
    if (!fit?.needsPlacing || this.fits(need, startMs, ofTotalsMs ?? endMs)) return ofTotalsMs;
    const ofNodesMs = Math.max(
      ...fit.choices.map((choice) =>
        this.plan.shortFromMs(choice, fit.fewestNodes, startMs, endMs),
      ),
    );
    return ofNodesMs < (ofTotalsMs ?? endMs) ? ofNodesMs : startMs;
  }

  override earliestStart(
    need: Resources,
    durationMs: number,
    fromMs: number,
    heldFromMs = Infinity,
  ): number {
    if (need instanceof Placement)
      return Math.min(heldFromMs, this.searchOn(need, durationMs, fromMs));
    const fit = this.pool.fitOf(need);
    if (!fit?.needsPlacing)
      return super.earliestStart(fit?.held ?? need, durationMs, fromMs, heldFromMs);
    const [held, endMs] = [this.heldBy(need), heldFromMs + durationMs];
    if (heldFromMs < Infinity) this.release(held, heldFromMs, endMs);
    const startMs = this.searchNodes(need, fit, durationMs, fromMs, heldFromMs);
    if (heldFromMs < Infinity) this.take(held, heldFromMs, endMs);
    return Math.min(heldFromMs, startMs);
  }

  override earlyStart(
    need: Resources,
    durationMs: number,
    fromMs: number,
    lastMs = Infinity,
  ): number {
    const fit = this.pool.fitOf(need);
    return fit?.needsPlacing
      ? this.searchNodes(need, fit, durationMs, fromMs, lastMs)
      : super.earlyStart(fit?.held ?? need, durationMs, fromMs, lastMs);
  }

  override forgetBefore(timeMs: number): void {
    super.forgetBefore(timeMs);
    this.plan.forgetBefore(timeMs);
  }

  private heldBy(need: Resources): Resources {
    const fit = this.pool.fitOf(need);
    if (!fit?.needsPlacing) return fit?.held ?? need;
    const { id, run, reservation } = need as Job;
    const booked = run ?? reservation;
    const own = booked?.pool === this.pool ? booked.held : undefined;
    return this.taken?.get(id) ?? this.ofRuns?.get(id) ?? own ?? fit.held;
  }

  private takenToChange(): Map<string, Resources> {
    if (!this.ownsTaken) [this.taken, this.ownsTaken] = [new Map(this.taken), true];
    return this.taken!;
  }

  /** The first start on these very nodes. */
  private searchOn(placement: Placement, durationMs: number, fromMs: number): number {
    for (let lastMs = NaN; fromMs !== lastMs && fromMs < Infinity;) {
      lastMs = fromMs;
      const ofTotalsMs = super.earliestStart(placement, durationMs, fromMs);
      fromMs = this.plan.notBeforeMs(placement.parts, durationMs, ofTotalsMs);
    }
    return fromMs;
  }

  private searchNodes(
    job: Resources,
    fit: Fit,
    durationMs: number,
    fromMs: number,
    lastMs: number,
  ): number {
    const { plan } = this;
    for (let tries = 0; fromMs < Infinity; tries++) {
      const startMs = super.earlyStart(fit.held, durationMs, fromMs, lastMs);
      if (startMs === Infinity || this.fits(job, startMs, startMs + durationMs)) return startMs;
      fromMs = plan.nextTryMs(fit, durationMs, startMs, changesToPass(tries));
      // The nodes may change no more, and yet the totals have to.
      const onNodes = fromMs === Infinity && fit.place([{ plan, startMs, endMs: Infinity }]);
      if (onNodes) fromMs = super.earliestStart(onNodes, durationMs, startMs + 1);
      if (fromMs > lastMs) break;
    }
    return Infinity;
  }
}
