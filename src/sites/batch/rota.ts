import { MINUTE_MS } from '../../model/units.ts';

/** The period after `hurry`. */
const HURRIED_MS = 2 * MINUTE_MS;

/** Questions that are all asked at the start, and again after each period, as many at a time as there is room for. */
export class Rota {
  private waiting: readonly string[] = [];
  private asked = 0;
  private isHurried = false;
  private dueMs: number | undefined;

  constructor(
    private readonly questions: readonly string[],
    private readonly queriesIn: (question: string) => number,
    private readonly periodMs: number,
  ) {}

  /** Those to ask now, in `spare` queries. They come again unless `onAnswered` is called. */
  next(spare: number): readonly string[] {
    if (this.dueMs === undefined) return this.questions;
    const soonerMs = this.isHurried ? this.periodMs - HURRIED_MS : 0;
    if (this.waiting.length === 0 && performance.now() >= this.dueMs - soonerMs) {
      this.waiting = this.questions;
      this.isHurried = false;
    }
    const tooMany = this.waiting.findIndex((question) => (spare -= this.queriesIn(question)) < 0);
    this.asked = tooMany < 0 ? this.waiting.length : tooMany;
    return this.waiting.slice(0, this.asked);
  }

  /** Has them asked again soon, since the answers seem to have changed. */
  hurry(): void {
    this.isHurried = true;
  }

  onAnswered(): void {
    if (this.dueMs === undefined || this.asked > 0) this.dueMs = performance.now() + this.periodMs;
    this.waiting = this.waiting.slice(this.asked);
    this.asked = 0;
  }
}
