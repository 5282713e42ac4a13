import { SECOND_MS } from '../../src/model/units.ts';
import { OVERHEADS } from './scenario.ts';

/** A site's own side: it outlives brokers, and keeps the only true record of what ran. */
export class Machine {
  /** By tag. */
  attempts = new Map();
  /** Every attempt that began, forgotten or not. */
  runs = [];
  /** The tags that the broker has written off, whether or not the site has heard. */
  abandoned = new Set();
  /** The most CPUs that jobs have held at once, apart from those. */
  peakCpus = 0;
  /** Hears of each attempt that has news. */
  onNews;

  constructor(site, timeline, random) {
    Object.assign(this, { site, pool: site.pools[0], timeline, random });
    this.hasQueue = site.kind === 'slurm';
  }

  get running() {
    return this.runs.filter(({ end }) => !end);
  }

  get idleCpus() {
    return this.pool.cpus - cpusOf(this.running);
  }

  start(launch) {
    if (this.attempts.has(launch.tag)) return;
    const attempt = { ...launch, id: launch.tag.split('-')[0] };
    this.attempts.set(launch.tag, attempt);
    if (this.hasQueue) this.#queue(attempt);
    else this.#begin(attempt);
  }

  /** One that the site never heard of can now never start. */
  recover({ tag }) {
    if (!this.attempts.has(tag)) this.attempts.set(tag, { tag, end: { how: 'unstarted' } });
    this.onNews(this.attempts.get(tag));
  }

  stop(tag, how = 'stopped') {
    const attempt = this.attempts.get(tag);
    if (!attempt || attempt.end || attempt.stoppedMs) return;
    if (!attempt.startedMs) return this.withdraw(tag);
    attempt.stoppedMs = this.timeline.nowMs;
    attempt.cancelExit();
    const dyingMs = this.random.pick([0, OVERHEADS.graceMs]);
    this.timeline.after(dyingMs, () => this.#end(attempt, { how }));
  }

  withdraw(tag) {
    const attempt = this.attempts.get(tag);
    if (attempt && !attempt.startedMs) this.#end(attempt, { how: 'unstarted' });
  }

  /** From here on the site would call it unstarted, as a real one with no record does. */
  forget(tag) {
    this.attempts.delete(tag);
  }

  reboot() {
    for (const attempt of this.running) this.#end(attempt, { how: 'lost' });
  }

  #queue(attempt) {
    this.onNews(attempt);
    this.timeline.after(this.random.below(40 * SECOND_MS), () => {
      if (attempt.end) return;
      if (this.idleCpus >= attempt.needs.cpus) this.#begin(attempt);
      else this.#queue(attempt);
    });
  }

  #begin(attempt) {
    const { timeline, pool } = this;
    const [, seconds, exitCode] = attempt.command.map(Number);
    attempt.startedMs = timeline.nowMs;
    this.runs.push(attempt);
    timeline.note(`${this.site.name} begins ${label(attempt.tag)}`);
    this.peakCpus = Math.max(
      this.peakCpus,
      cpusOf(this.running.filter(({ tag }) => !this.abandoned.has(tag))),
    );
    attempt.cancelExit = timeline.after((seconds * SECOND_MS) / pool.speed, () =>
      this.#end(attempt, { how: 'exited', exitCode }),
    );
    if (attempt.limitMs !== undefined)
      timeline.after(attempt.limitMs, () => this.stop(attempt.tag, 'limit'));
    this.onNews(attempt);
  }

  #end(attempt, end) {
    if (attempt.end) return;
    Object.assign(attempt, { end, endedMs: this.timeline.nowMs });
    this.timeline.note(`${this.site.name} ends ${label(attempt.tag)}: ${end.how}`);
    this.onNews(attempt);
  }
}

/** A tag without its random part: the job's id and the attempt's number. */
export const label = (tag) => tag.replace(/-\w+$/, '');

const cpusOf = (attempts) => attempts.reduce((sum, { needs }) => sum + needs.cpus, 0);
