/** The firm promises that the broker has committed, and the faults that may excuse them. */
export class Promises {
  /** By job id. Times are true ones. */
  #firm = new Map();
  /** By job id: every site at which it has had a reservation or an attempt. */
  #sites = new Map();
  #faults = [];

  constructor(timeline) {
    this.timeline = timeline;
  }

  /** Call it after each commit, since a promise may come after its submission, and may move. */
  observe(store, skewMs) {
    for (const job of [...store.jobs({ state: 'queued' }), ...store.jobs({ state: 'running' })]) {
      const { id, promise, needs, reservation } = job;
      const place = reservation ?? (job.state === 'running' && store.attempts.latest(job));
      if (place) this.#sites.set(id, new Set(this.#sites.get(id)).add(place.site));
      if (promise?.kind === 'firm' && !this.#firm.has(id))
        this.#firm.set(id, { madeMs: this.timeline.nowMs, deadlineMs: needs.deadlineMs - skewMs });
    }
  }

  /** A fault with no site touches all of them. One with no duration may leave its mark for ever. */
  excuse({ site, durationMs = Infinity }) {
    const { nowMs } = this.timeline;
    this.#faults.push({ site, fromMs: nowMs, untilMs: nowMs + durationMs });
  }

  /** The deadline of a job's firm promise, unless a fault has touched it or the jobs that it waits for. */
  bindingDeadlineMs(job, ancestors) {
    if (!this.#firm.has(job.id)) return undefined;
    const { madeMs, deadlineMs } = this.#firm.get(job.id);
    const restsOn = (site) => [job, ...ancestors].some(({ id }) => this.#sites.get(id)?.has(site));
    const excused = this.#faults.some(
      ({ site, fromMs, untilMs }) =>
        fromMs <= deadlineMs && untilMs >= madeMs && (site === undefined || restsOn(site)),
    );
    return excused ? undefined : deadlineMs;
  }
}
