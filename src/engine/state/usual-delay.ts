/** The least weight of a new measurement. */
const RECENCY = 0.1;

/** A moving mean of a delay that sites add to jobs, such as the time to launch one. */
export class UsualDelay {
  private measured = 0;

  /**
   * @param ms a guess, until the first measurement.
   * @param mostMs a longer delay has another cause, such as an outage, and is passed over.
   */
  constructor(
    public ms: number,
    private readonly mostMs: number,
  ) {}

  add(delayMs: number): void {
    if (delayMs > this.mostMs) return;
    this.ms += Math.max(RECENCY, 1 / ++this.measured) * (Math.max(0, delayMs) - this.ms);
  }
}
