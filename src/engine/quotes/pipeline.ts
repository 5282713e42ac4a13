/** One answer for many submissions that may wait for each other. It is found by admitting them to a copy of the engine. */
import { leastBy } from '../../methods/least.ts';
import { submissionIdOf, submissionsOf } from '../../model/array.ts';
import { groupBy } from '../../model/group-by.ts';
import { FIRM, programKeyOf, type JobSpec } from '../../model/job.ts';
import { formatDuration } from '../../model/units.ts';
import { listSome } from '../../model/words.ts';
import type { Engine } from '../engine.ts';
import { firmBasis, together, type Expectation } from '../forecast/expectation.ts';
import type { QueueForecast } from '../forecast/queue-forecast.ts';
import type { Job, Pool, Quote, Refusal } from '../policy.ts';
import { notYet } from '../refusals/filters.ts';
import { fullQuote } from './negotiation.ts';
import { earliestDeadline, mostQuotes, type Searching } from './search.ts';

/** How many submissions are quoted without their dependencies, to find a cause that lies in one of them. */
const MOST_QUOTED_ALONE = 50;
/** Odds that differ by no more than this are about the same. */
const SAME_CHANCE = 0.02;

export interface PipelineOptions {
  /** Applies to every job that has no earlier one. */
  readonly deadlineMs?: number;
  /** Whether only a firm promise will do. */
  readonly firm?: boolean;
  /** Is added to an offered deadline, so that the offer still stands when the answer comes. */
  readonly marginMs?: number;
}

export interface ChainLink {
  readonly id: string;
  readonly pool: Pool;
  readonly startMs: number;
  readonly finishMs: number;
}

interface JobRefusal extends Refusal {
  /** The name of the job that is refused. */
  readonly name: string;
}

interface WholeQuote extends Quote {
  readonly refusal?: Refusal & Partial<JobRefusal>;
  /** The job that ends last, after the dependency that it waits longest for, and so on. The earliest is first. */
  readonly chain: readonly ChainLink[];
}

export interface PipelineQuote extends WholeQuote {
  /** The earliest deadline for the whole that could be granted, if the one asked for is refused. */
  readonly offer?: { readonly deadlineMs: number; readonly quote: Quote };
}

/** @param specs in the order of admission. */
export function* quotePipeline(
  engine: Engine,
  specs: readonly JobSpec[],
  nowMs: number,
  { deadlineMs: askedMs, firm, marginMs = 0 }: PipelineOptions = {},
): Searching<PipelineQuote> {
  const quoteBy = (deadlineMs?: number) =>
    quoteWhole(engine, withDeadline(specs, deadlineMs, firm), nowMs);
  const quote = quoteBy(askedMs);
  if (!quote.refusal || askedMs === undefined) return quote;
  // Each of these quotes copies the engine and runs it ahead, which costs several plain ones.
  const quotes = mostQuotes(10 * (specs.length + engine.size));
  const offer = yield* earliestDeadline({ askedMs, nowMs, marginMs, quotes }, (deadlineMs) => {
    const later = quoteBy(deadlineMs);
    return later.refusal ? undefined : { deadlineMs, quote: later };
  });
  return { ...quote, offer };
}

function withDeadline(specs: readonly JobSpec[], lastMs?: number, firm?: boolean) {
  if (lastMs === undefined) return specs;
  return specs.map((spec) => {
    const deadlineMs = Math.min(spec.deadlineMs ?? lastMs, lastMs);
    return Object.assign({}, spec, { deadlineMs, firm: firm === true || spec.firm });
  });
}

function quoteWhole(engine: Engine, specs: readonly JobSpec[], nowMs: number): WholeQuote {
  const trial = engine.copy()?.engine;
  if (!trial) return { ...fullQuote(engine, specs, nowMs), chain: [] };
  for (const spec of specs) {
    const refusal = trial.onArrival(spec, nowMs);
    if (refusal) return { refusal: naming(spec, refusal), chain: [] };
  }
  trial.decide(nowMs);
  const jobs = specs.map(({ id }) => trial.job(id)!);
  const forecast = trial.queueForecast();
  const expected = new Map(jobs.map((job) => [job, forecast.of(job.id, nowMs)]));
  const whole = together([...expected.values()]);
  const chain = whole ? chainOf(expected as Map<Job, Expectation>) : [];
  const inOriginal = <Part extends { pool: Pool }>(part: Part) => ({
    ...part,
    pool: engine.pools[part.pool.index]!,
  });
  const openEnd = jobs.map(({ id }) => trial.whyOpenEnded(id)).find(Boolean);
  const closed = specs.filter(({ id, firm, hold }) => (firm && !hold) || !trial.whyOpenEnded(id));
  const refusal = whyRefused(engine, trial, closed, expected, nowMs);
  const odds = oddsOf(jobs.filter(({ deadlineMs }) => deadlineMs < Infinity));
  return {
    ...(refusal ? { refusal, chance: odds.chance } : odds),
    openEnd: openEnd && `for one of the jobs, ${openEnd}`,
    basis: basisOf(jobs, forecast, nowMs),
    forecast: whole && inOriginal(whole),
    chain: chain.map(inOriginal),
  };
}

function chainOf(expected: ReadonlyMap<Job, Expectation>): ChainLink[] {
  const lastOf = (jobs: Iterable<Job>) => leastBy(jobs, (job) => [-expected.get(job)!.finishMs]);
  const named = groupBy([...expected.keys()], submissionIdOf);
  for (const job of expected.keys()) named.set(job.id, [job]);
  const chain: ChainLink[] = [];
  for (let job = lastOf(expected.keys()); job;) {
    const { pool, startMs, finishMs } = expected.get(job)!;
    chain.push({ id: job.id, pool, startMs, finishMs });
    job = lastOf(job.after.flatMap((id) => named.get(id) ?? []));
  }
  return chain.reverse();
}

/** The refusal of the first job whose terms are refused, or of the latest if several are only too late. */
function whyRefused(
  engine: Engine,
  trial: Engine,
  specs: readonly JobSpec[],
  expected: ReadonlyMap<Job, Expectation | undefined>,
  nowMs: number,
): JobRefusal | undefined {
  const ids = new Set(specs.map(({ id }) => id));
  const jobs = [...expected.keys()].filter(({ id }) => ids.has(id));
  const isRefused = (job: Job) => {
    if (job.deadlineMs === Infinity || job.promise?.kind === 'firm') return false;
    if (job.firm) return true;
    const isLate = (expected.get(job)?.finishMs ?? Infinity) > job.deadlineMs;
    if (job.promise) return isLate;
    return job.limitMs < Infinity
      ? isLate || job.chance !== undefined
      : isLate && job.chance !== undefined;
  };
  const doubtful = specs.filter((spec, at) => spec.budget !== undefined || isRefused(jobs[at]!));
  for (const tasks of submissionsOf(doubtful).slice(0, MOST_QUOTED_ALONE)) {
    const alone = tasks.map((task) => Object.assign({}, task, { after: [] }));
    const { refusal, chance = 0 } = engine.verdict(alone, nowMs);
    if (!refusal) continue;
    // The odds of a job alone would mislead, if what it waits for makes them far worse.
    const inFile = jobs.find(({ id }) => id === tasks[0]!.id)!.chance ?? 1;
    if (chance <= inFile + SAME_CHANCE) return naming(tasks[0]!, refusal);
  }
  const finishMs = (job: Job) => expected.get(job)?.finishMs ?? Infinity;
  const latest = leastBy(jobs.filter(isRefused), (job) => [job.deadlineMs - finishMs(job)]);
  if (!latest) return undefined;
  const reason = trial.whyOpenEnded(latest.id) ?? whyLate(latest, finishMs(latest), nowMs);
  return naming(latest, notYet('deadline', reason));
}

function whyLate({ deadlineMs, firm, chance }: Job, finishMs: number, nowMs: number): string {
  if (finishMs === Infinity) return 'it waits for a pool that is faulty, down or drained';
  const times = `after the jobs ahead of it, it should finish in about ${formatDuration(finishMs - nowMs)}, and its deadline is in ${formatDuration(deadlineMs - nowMs)}`;
  if (finishMs > deadlineMs) return times;
  if (firm || chance === undefined) return `it can have no reservation, though ${times}`;
  return `its chance of being on time is only ${Math.floor(100 * chance)}%: ${times}`;
}

function naming({ name, id }: Pick<JobSpec, 'name' | 'id'>, refusal: Refusal): JobRefusal {
  return { ...refusal, name: name || id, reason: `for the job "${name || id}", ${refusal.reason}` };
}

/**
 * The odds that all the jobs are on time. A job's own odds cover the jobs that it waits for, and jobs of one
 * program tend to be late together, so only the last jobs of different programs count as separate risks.
 */
function oddsOf(jobs: readonly Job[]): Pick<Quote, 'promise' | 'chance'> {
  if (jobs.length === 0 || jobs.some(({ chance }) => chance === undefined)) return {};
  if (jobs.every(({ promise }) => promise?.kind === 'firm')) return { promise: FIRM, chance: 1 };
  const least = (some: readonly Job[]) => some.reduce((low, job) => Math.min(low, job.chance!), 1);
  const awaited = new Set(jobs.flatMap(({ after }) => after));
  const last = jobs.filter((job) => !awaited.has(submissionIdOf(job)) && !awaited.has(job.id));
  const byProgram = [...groupBy(last, programKeyOf).values()];
  const chance = Math.min(
    least(jobs),
    byProgram.reduce((all, some) => all * least(some), 1),
  );
  const isPromised = jobs.every(({ promise }) => promise);
  return { promise: isPromised ? { kind: 'likely', probability: chance } : undefined, chance };
}

function basisOf(jobs: readonly Job[], forecast: QueueForecast, nowMs: number): string {
  const firsts = [...groupBy(jobs, programKeyOf).values()].map(([job]) => job!);
  const bases = firsts.map(({ id }) => forecast.basisOf(id, nowMs, false)!);
  const some = listSome([...new Set(bases)], 4, '; ');
  const isFirm = jobs.every(({ promise }) => promise?.kind === 'firm');
  return isFirm ? firmBasis(some) : some;
}
