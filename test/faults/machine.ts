import { SECOND_MS } from '../../src/model/units.ts';
import { SERIES_MS } from '../../src/sites/series.ts';
import { graceOf } from '../../src/sites/site.ts';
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
  /** Hears of attempts that have news. Those of a series come together. */
  onNews;
  /** While it is set, the site starts nothing. */
  broken = false;
  /** The ids of the jobs that it has refused, and always will. */
  refused = new Set();
  /** Says whether to refuse a job that it has not seen before. */
  refuses = () => false;
  onBegin;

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
    const attempt = this.#add(launch);
    const isNew = !this.runs.some(({ id }) => id === attempt.id);
    if (isNew && this.refuses(attempt.id)) this.refused.add(attempt.id);
    if (this.broken) this.#end(attempt, { how: 'site-fault', detail: 'its setup fails' });
    else if (this.refused.has(attempt.id))
      this.#end(attempt, { how: 'refused', detail: 'no such queue' });
    else if (this.hasQueue) this.#queue(attempt);
    else this.#begin(attempt);
  }

  startSeries(launches) {
    const series = { attempts: launches.map((launch) => this.#add(launch)), open: true };
    for (const attempt of series.attempts) attempt.series = series;
    this.#begin(series.attempts[0]);
    this.timeline.after(SERIES_MS, () => this.#close(series, 'unstarted'));
  }

  /** One that the site never heard of can now never start. */
  recover(tags) {
    for (const tag of tags)
      if (!this.attempts.has(tag)) this.attempts.set(tag, { tag, end: { how: 'unstarted' } });
    this.#tell(...tags.map((tag) => this.attempts.get(tag)));
  }

  stop(tag, how = 'stopped') {
    const attempt = this.attempts.get(tag);
    if (!attempt || attempt.end || attempt.stoppedMs) return;
    if (attempt.series?.open) this.#close(attempt.series, 'unstarted');
    if (!attempt.startedMs) return this.withdraw(tag);
    attempt.stoppedMs = this.timeline.nowMs;
    attempt.cancelExit();
    const dyingMs = this.random.pick([0, graceOf(attempt, OVERHEADS.graceMs)]);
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

  /** Returns the ids of the jobs that are lost. */
  reboot() {
    return this.running.flatMap((attempt) => {
      if (attempt.series) attempt.series.broken = true;
      this.#end(attempt, { how: 'lost' });
      return (attempt.series?.attempts ?? [attempt]).map(({ id }) => id);
    });
  }

  #add(launch) {
    const attempt = { ...launch, id: idOf(launch), site: this.site.name };
    this.attempts.set(launch.tag, attempt);
    return attempt;
  }

  #tell(...attempts) {
    if (!attempts[0].series?.open) this.onNews(attempts);
  }

  #close(series, how) {
    if (!series.open) return;
    for (const attempt of series.attempts) if (!attempt.startedMs) attempt.end = { how };
    series.open = false;
    this.#tell(...series.attempts);
  }

  #queue(attempt) {
    this.#tell(attempt);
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
    this.onBegin?.(attempt);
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
    this.#tell(attempt);
  }

  #end(attempt, end) {
    if (attempt.end) return;
    Object.assign(attempt, { end, endedMs: this.timeline.nowMs });
    this.timeline.note(`${this.site.name} ends ${label(attempt.tag)}: ${end.how}`);
    const { series } = attempt;
    if (!series?.open) return this.#tell(attempt);
    const next = series.attempts.find(({ startedMs }) => !startedMs);
    if (next && !series.broken) this.#begin(next);
    else this.#close(series, 'lost');
  }
}

/** A tag without its random part: the job's id, the attempt's number, and any place in a series. */
export const label = (tag) => tag.replace(/-\w+(?=$|\+)/, '');

export const idOf = ({ environment: { GRIDLARK_JOB_ID, GRIDLARK_TASK } }) =>
  [GRIDLARK_JOB_ID, GRIDLARK_TASK].filter(Boolean).join('.');

const cpusOf = (attempts) => attempts.reduce((sum, { needs }) => sum + needs.cpus, 0);
