import { SECOND_MS } from '../../src/model/units.ts';
import { GRACE_MS, OVERHEADS, REPORT_EVERY_MS } from './scenario.ts';

/** What the broker adds to a reservation at a remote site. */
const REMOTE_OVERHEAD_MS = 10 * SECOND_MS;
/** After an outage, the broker may wait this long for a report, or to try a write again. */
const LAG_MS = REPORT_EVERY_MS + 5 * SECOND_MS;

/** The firm promises that the broker has committed, and what the faults have made impossible. Times are true ones. */
export class Promises {
  /** By job id. */
  #firm = new Map();
  /** By job id: each reservation and attempt that it has had, with the time by which it was certain to end. */
  #slots = new Map();
  #outages = [];
  #jumpsMs = [];
  #struck = new Set();
  #revision = 0;

  constructor(timeline) {
    this.timeline = timeline;
  }

  /** Call it after each commit, since a promise may come after its submission, and may move. */
  observe(store, { skewMs, machines }) {
    const { nowMs } = this.timeline;
    for (const job of store.jobs({ changedAfter: this.#revision })) {
      const { id, promise, needs, reservation, state, revision } = job;
      this.#revision = Math.max(this.#revision, revision);
      if (promise?.kind === 'firm' && !this.#firm.has(id))
        this.#firm.set(id, { madeMs: nowMs, deadlineMs: needs.deadlineMs - skewMs });
      const place = reservation ?? (state === 'running' && store.attempts.latest(job));
      const slots = this.#slots.get(id) ?? [];
      this.#slots.set(id, slots);
      if (slots.at(-1)?.untilMs === Infinity) slots.at(-1).untilMs = nowMs;
      if (!place) continue;
      const startMs = (place.startMs ?? place.startedMs) - skewMs;
      const endMs = startMs + firmMs(needs.limitMs, machines.get(place.site));
      slots.push({ site: place.site, fromMs: nowMs, untilMs: Infinity, endMs });
    }
  }

  /** No job can start at the site, or at any if none is named. Returns a function to call when that is over. */
  onOutage(site, { silent = true } = {}) {
    const outage = { site, silent, fromMs: this.timeline.nowMs, untilMs: Infinity };
    this.#outages.push(outage);
    return () => (outage.untilMs = Math.min(outage.untilMs, this.timeline.nowMs));
  }

  onClockJump() {
    this.#jumpsMs.push(this.timeline.nowMs);
  }

  /** The job's own attempt was lost or refused, or its outputs were held up. */
  onSetback(id) {
    this.#struck.add(id);
  }

  /** The deadline of a job's firm promise, unless the faults may have made it impossible. */
  bindingDeadlineMs(job, ancestors, runs) {
    if (!this.#firm.has(job.id)) return undefined;
    const { madeMs, deadlineMs } = this.#firm.get(job.id);
    const chain = [job, ...ancestors].map(({ id }) => id);
    if (chain.some((id) => this.#struck.has(id))) return undefined;
    if (this.#jumpsMs.some((atMs) => atMs <= deadlineMs)) return undefined;

    const sites = new Set(chain.flatMap((id) => this.#slots.get(id).map(({ site }) => site)));
    const outages = this.#outages
      .filter(({ site, fromMs }) => fromMs <= deadlineMs && (!site || sites.has(site)))
      .map((outage) => ({ ...outage, feltUntilMs: feltUntilMs(outage, runs) }))
      .filter((outage) => outage.feltUntilMs >= madeMs);
    if (outages.some((outage) => isGivenUp(outage, outages))) return undefined;

    // Each outage may delay the job by its length, from wherever the job stood at the time.
    const isUsedUp = (slot) => {
      const later = outages.filter(({ feltUntilMs }) => feltUntilMs >= slot.fromMs);
      const met = later.some(({ fromMs }) => fromMs <= slot.untilMs);
      return met && slot.endMs + lengthOf(later) > deadlineMs;
    };
    return this.#slots.get(job.id).some(isUsedUp) ? undefined : deadlineMs;
  }
}

function firmMs(limitMs, { site, pool }) {
  const aroundMs = OVERHEADS.launchMs + OVERHEADS.graceMs;
  return (
    aroundMs + (site.kind === 'local' ? 0 : REMOTE_OVERHEAD_MS) + limitMs / Math.min(1, pool.speed)
  );
}

const lengthOf = (outages) =>
  outages.reduce((sum, { fromMs, untilMs }) => sum + untilMs - fromMs + LAG_MS, 0);

/** A start that an outage held up on its way ends later than the broker thinks. */
function feltUntilMs({ site, fromMs, untilMs }, runs) {
  const isHeldUp = ({ site: where, sentMs, startedMs }) =>
    where === site && sentMs <= untilMs && startedMs >= fromMs;
  return Math.max(untilMs + LAG_MS, ...runs.filter(isHeldUp).map(({ endedMs }) => endedMs));
}

/** A site that is silent for its whole grace counts as down, and loses its jobs and reservations. */
function isGivenUp({ site, silent, fromMs }, outages) {
  const near = outages.filter(
    (other) => other.site === site && other.silent && Math.abs(other.fromMs - fromMs) <= GRACE_MS,
  );
  return site !== undefined && silent && lengthOf(near) + REPORT_EVERY_MS >= GRACE_MS;
}
