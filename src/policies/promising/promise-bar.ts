import type { Ending, Job } from '../../engine/policy.ts';
import { SECOND_MS } from '../../model/units.ts';

/** What a kept promise earns. It pays for promises at low odds, of which so few break that 99% of all are kept. */
const EARNED = 0.007;
/** From these odds on, a kept promise also earns its stated risk. Such promises pay for themselves while their odds are true. */
const SELF_PAYING_FROM = 0.85;
/** The odds that a promise needs. They move from `usual` to either end as credit reaches ±`AMPLE_CREDIT`. */
const BAR = { inCredit: 0.6, usual: 0.95, inDebt: 0.998 };
const AMPLE_CREDIT = 15;
/** Promises tend to break together, so this much credit is set aside for each open likely one. */
const CREDIT_TIED_UP = 0.2;
/** A user's jobs count as one promise if they were submitted within the same span of this length. */
const SPAN_MS = 10 * SECOND_MS;
const SPANS_REMEMBERED = 2000;

/**
 * The odds that a likely promise needs. A promise earns a little credit when it has been kept, and a broken one
 * costs 1. One that is cancelled or fails before its deadline does neither.
 */
export class PromiseBar {
  credit = 0;
  private open = 0;
  /** For the latest spans, whether the promise was kept. */
  private readonly settled = new Map<string, boolean>();

  get chance(): number {
    const spare = Math.max(Math.min(0, this.credit), this.credit - CREDIT_TIED_UP * this.open);
    const level = Math.max(-1, Math.min(1, spare / AMPLE_CREDIT));
    return BAR.usual - level * (level > 0 ? BAR.usual - BAR.inCredit : BAR.inDebt - BAR.usual);
  }

  copyFrom(original: PromiseBar): void {
    this.credit = original.credit;
    this.open = original.open;
  }

  /** Call it when a job is promised, or comes back with its promise after a restart. */
  onPromised({ promise }: Job): void {
    if (promise?.kind === 'likely') this.open++;
  }

  onWithheld(): void {
    this.open--;
  }

  onEnd(ending: Ending, nowMs: number): void {
    const { job, outcome } = ending;
    if (!job.promise) return;
    if (job.promise.kind === 'likely') this.open--;
    const isKept = endMsOf(ending, nowMs) <= job.deadlineMs;
    if (isKept && outcome !== 'completed') return;
    const span = `${Math.floor(job.submitMs / SPAN_MS)} ${job.user}`;
    const before = this.settled.get(span);
    if (before === false || before === isKept) return;
    this.settled.set(span, isKept);
    if (this.settled.size > SPANS_REMEMBERED)
      this.settled.delete(this.settled.keys().next().value!);
    const { probability } = job.promise;
    const earned = EARNED + (probability >= SELF_PAYING_FROM ? 1 - probability : 0);
    this.credit = Math.min(2 * AMPLE_CREDIT, this.credit + (isKept ? earned : -1));
  }
}

/** When the job ended. Word of that may come much later, as after a restart. */
export function endMsOf({ run, ranMs }: Ending, nowMs: number): number {
  return run && !run.pending ? Math.min(nowMs, run.startMs + run.transferMs + ranMs) : nowMs;
}
