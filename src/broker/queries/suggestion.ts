/** What a job should ask for next time, as far as like runs show it. */
import type { Suggestion } from '../../api/job-detail.ts';
import type { JobDetail } from '../../api/schemas.ts';
import { isFinal } from '../../model/job.ts';
import { totalOf } from '../../model/total.ts';
import { HOUR_MS, MEBIBYTE, MINUTE_MS, SECOND_MS } from '../../model/units.ts';
import type { BrokerParts } from '../broker.ts';
import type { Sliced } from '../slices.ts';
import type { RunGroup } from '../store/summary-store.ts';

const LEAST_RUNS = 3;
/** With fewer runs than this, the largest figure says less about the next, so the margin is wider. */
const MANY_RUNS = 10;
/** A run that came this close to what was asked could exceed it the next time. */
const TIGHT = 0.9;
/** A lower figure is worth a suggestion only if it is at most this share of what was asked. */
const WORTHWHILE = 0.5;
/** A program of one thread may show a little more CPU time than run time. */
const CPU_NOISE = 0.05;

export function* suggestionFor(job: JobDetail, parts: BrokerParts): Sliced<Suggestion | null> {
  const { store, clock, dispatcher, scheduler } = parts;
  // While writes fail there may be no engine to ask for the pools' speeds.
  if (dispatcher.failing) return null;
  const { pools } = scheduler.engine;
  const record = store.job(job.id);
  const groups = record ? store.summaries.runsLike(record, clock.now()) : [];
  // The short tasks of an array end first, so it says nothing until all have.
  if (!record && isFinal(job.state)) {
    for (const page of store.summaries.runsOfArray(job.id, clock.now())) {
      groups.push(...page);
      yield totalOf(page, ({ runs }) => runs);
    }
  }
  const onlySite = record?.needs.site;
  const open = pools.filter(({ site }) => (onlySite ?? site.name) === site.name);
  // A pool that is slower than 1 stretches the limit by itself.
  const slowest = Math.max(1, Math.min(...open.map(({ speed }) => speed)));
  return suggestionFrom(groups, job, ({ site, pool }) => {
    const ranIn = pools.find((each) => each.site.name === site && each.name === pool);
    return ranIn && open.length > 0 ? ranIn.speed / slowest : 1;
  });
}

/** @param slowdown turns a group's run times into the limit that they would need in any pool. */
function suggestionFrom(
  groups: readonly RunGroup[],
  job: JobDetail,
  slowdown: (group: RunGroup) => number,
): Suggestion | null {
  const completed = groups.filter(({ outcome }) => outcome === 'completed');
  const runs = totalOf(completed, (group) => group.runs);
  if (runs < LEAST_RUNS) return null;
  const margin = runs < MANY_RUNS ? 2 : 1.5;
  const peakMemoryBytes = largest(groups, (group) => group.peakMemoryBytes) || null;
  const isMeasured = (field: 'withCpu' | 'withMemory') =>
    job.nodes === 1 && totalOf(completed, (group) => group[field]) >= LEAST_RUNS;

  const cpus = isMeasured('withCpu') ? fewerCpus(groups, job.cpus) : undefined;
  const memoryBytes =
    peakMemoryBytes && isMeasured('withMemory')
      ? betterMemory(peakMemoryBytes, job.memoryBytes, margin)
      : undefined;
  // CPUs that are busy only in bursts are missed, but with the average number a run takes at most twice as long.
  const timeOf = (group: RunGroup) => group.longestMs * slowdown(group) * (cpus ? 2 : 1);
  const limitSeconds = betterLimit(groups, job.limitSeconds, timeOf, margin);
  if ((limitSeconds ?? memoryBytes ?? cpus) === undefined) return null;
  return {
    changes: { limitSeconds, memoryBytes, cpus },
    runs,
    longestSeconds: largest(completed, (group) => group.longestMs) / SECOND_MS,
    peakMemoryBytes,
  };
}

function betterLimit(
  groups: readonly RunGroup[],
  limitSeconds: number | null,
  timeOf: (group: RunGroup) => number,
  margin: number,
): number | undefined {
  const limitMs = (limitSeconds ?? Infinity) * SECOND_MS;
  const longestMs = largest(groups, (group) => (group.outcome === 'completed' ? timeOf(group) : 0));
  const neededMs = roundedTime(longestMs * margin);
  const hasTimedOut = groups.some(({ outcome }) => outcome === 'timeout');
  const isTooShort = longestMs > TIGHT * limitMs || (hasTimedOut && longestMs * margin > limitMs);
  // A run that was stopped, or has yet to end, shows only that the command can take longer than that.
  const isBounded =
    !hasTimedOut && largest(groups, timeOf) <= Math.max(longestMs, neededMs / margin);
  const isTooLong = isBounded && neededMs <= WORTHWHILE * limitMs;
  return isTooShort || isTooLong ? neededMs / SECOND_MS : undefined;
}

function betterMemory(peakBytes: number, askedBytes: number, margin: number): number | undefined {
  if (askedBytes === 0) return undefined;
  const bytes = peakBytes * margin;
  const needed = roundedUp(bytes, (bytes > 1024 * MEBIBYTE ? 1024 : 128) * MEBIBYTE);
  return peakBytes > TIGHT * askedBytes || needed <= WORTHWHILE * askedBytes ? needed : undefined;
}

function fewerCpus(groups: readonly RunGroup[], asked: number): number | undefined {
  const needed = Math.max(1, Math.ceil(largest(groups, (group) => group.busyCpus) - CPU_NOISE));
  return needed <= WORTHWHILE * asked ? needed : undefined;
}

function roundedTime(ms: number): number {
  const minutes = ms > 4 * HOUR_MS ? 60 : ms > HOUR_MS ? 15 : ms > 10 * MINUTE_MS ? 5 : 1;
  return roundedUp(ms, minutes * MINUTE_MS);
}

function roundedUp(value: number, step: number): number {
  return Math.max(1, Math.ceil(value / step)) * step;
}

function largest(groups: readonly RunGroup[], valueOf: (group: RunGroup) => number | null): number {
  return groups.reduce((most, group) => Math.max(most, valueOf(group) ?? 0), 0);
}
