// The baseline for wait forecasts, after Nurmi, Brevik and Wolski, "QBETS: Queue Bounds Estimation from Time Series".
// A bound is an order statistic of like jobs' earlier waits, and a run of misses is taken for a change point.
// The paper finds like jobs by clustering; here they fall in fixed classes of limit and width. Times are seconds.

const CONFIDENCE = 0.95;
const Z_AT_CONFIDENCE = 1.645;
const MISSES_AT_A_CHANGE = 3;
const LEAST_KEPT = 20;
const MOST_KEPT = 1000;
const BOUND_WITH_NO_HISTORY = 86_400;

/** The bound on each job's wait at one level. The jobs are in order of submission. */
export function qbetsBounds(jobs, level) {
  const everyone = new History(level);
  const classes = new Map();
  const rows = jobs.map((job) => {
    const key = classOf(job);
    if (!classes.has(key)) classes.set(key, new History(level));
    return { ...job, start: job.submit + job.wait, alike: classes.get(key), bound: undefined };
  });
  const unstarted = rows.toSorted((a, b) => a.start - b.start).reverse();
  for (const row of rows) {
    while (unstarted.at(-1).start < row.submit) {
      const { wait, bound, alike } = unstarted.pop();
      for (const history of [alike, everyone]) history.record(wait, wait > bound);
    }
    row.bound = row.alike.bound ?? everyone.bound ?? BOUND_WITH_NO_HISTORY;
  }
  return rows.map(({ bound }) => bound);
}

/** Limits in powers of 4, and widths in powers of 8. */
function classOf({ limit, cpus }) {
  return [Math.log2(limit) / 2, Math.log2(cpus) / 3].map(Math.floor).join();
}

class History {
  #level;
  #needed;
  #inOrder = [];
  #ascending = [];
  #missesInARow = 0;

  constructor(level) {
    this.#level = level;
    // With fewer waits, not even the longest is a bound at this confidence.
    this.#needed = Math.ceil(Math.log(1 - CONFIDENCE) / Math.log(level));
  }

  /** The rank comes from the normal approximation to the binomial. */
  get bound() {
    const count = this.#inOrder.length;
    if (count < this.#needed) return undefined;
    const expected = count * this.#level;
    const rank = Math.ceil(expected + Z_AT_CONFIDENCE * Math.sqrt(expected * (1 - this.#level)));
    return this.#ascending[Math.min(rank, count) - 1];
  }

  record(wait, wasMissed) {
    this.#inOrder.push(wait);
    this.#ascending.splice(this.#ascending.findLastIndex((other) => other <= wait) + 1, 0, wait);
    this.#missesInARow = wasMissed ? this.#missesInARow + 1 : 0;
    const hasChanged = this.#missesInARow === MISSES_AT_A_CHANGE;
    if (hasChanged) this.#missesInARow = 0;
    const kept = hasChanged ? Math.max(LEAST_KEPT, this.#needed) : MOST_KEPT;
    while (this.#inOrder.length > kept)
      this.#ascending.splice(this.#ascending.indexOf(this.#inOrder.shift()), 1);
  }
}
