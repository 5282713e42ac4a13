/** The sentence with which a report opens, and the figures behind it. */
import type { Metrics } from '../model/results.ts';
import { formatSeconds } from '../model/units.ts';
import { plural, listSome } from '../model/words.ts';
import { formatNumber, formatShare } from './charts/format.ts';
import {
  formatEstimate,
  formatOf,
  tidy,
  TITLES,
  type Estimate,
  type Measure,
  type RankedPolicy,
} from './ranking.ts';

export interface Verdict {
  readonly answer: string;
  readonly detail: string;
}

/** A smaller gap would not survive a slightly different log. */
const LEAST_GAP = 0.01;

const LEADS: Readonly<Record<Measure, (gap: string) => string>> = {
  missed: (gap) => `misses ${gap} fewer deadlines`,
  slowdown: (gap) => `has ${gap} less slowdown`,
  'mean-wait': (gap) => `has ${gap} less waiting on average`,
  'max-wait': (gap) => `has ${gap} less waiting at worst`,
  makespan: (gap) => `finishes in ${gap} less time`,
  cost: (gap) => `costs ${gap} less`,
};

/** For a ranking of at least two policies. */
export function verdictOn(ranked: readonly RankedPolicy[], by: Measure): Verdict {
  const best = ranked[0]!;
  const stated = ({ policy, measures }: RankedPolicy, measure = by) =>
    `${formatEstimate(tidy(measures[measure]), formatOf(measure, formatNumber))} under ${policy}`;
  const figures = (rival: RankedPolicy, measures: Measure[]) =>
    [...new Set(measures)]
      .map(
        (measure) =>
          `${capital(TITLES[measure])}: ${stated(best, measure)}, and ${stated(rival, measure)}.`,
      )
      .join(' ');

  const level = ranked.filter(({ measures }) => !differ(best.measures[by], measures[by]));
  const rival = level[1] ?? ranked[1]!;

  if (level.length === 1) {
    const [ours, theirs] = [best.measures[by].mean, rival.measures[by].mean];
    const lead =
      by === 'missed' && theirs < 100
        ? `misses ${plural(Number((theirs - ours).toFixed(1)), 'fewer deadline')}`
        : LEADS[by](gapOf(ours, theirs));
    const price =
      by === 'max-wait' ? '' : priceOf(best.measures['max-wait'], rival.measures['max-wait']);
    const place = ranked.length > 2 ? ', the next best' : '';
    return {
      answer: `${best.policy} ${lead} than ${rival.policy}${place}${price}.`,
      detail: figures(rival, [by, 'max-wait']),
    };
  }

  const gaps = level.map(({ measures }) => measures[by].mean - best.measures[by].mean);
  const names = level.map(({ policy }) => policy);
  const who =
    names.length > 4 ? listSome(names, 3) : `${names.slice(0, -1).join(', ')} and ${names.at(-1)!}`;
  const how = gaps.every((gap) => gap === 0)
    ? 'tie'
    : level.every(({ measures }) => isClose(best.measures[by].mean, measures[by].mean))
      ? `are within ${formatShare(LEAST_GAP)}`
      : 'cannot be told apart';
  const why = how === 'cannot be told apart' ? ', because confidence intervals overlap' : '';
  const behind = ranked.find((entry) => !level.includes(entry));
  return {
    answer: `No clear winner: ${who} ${how} on ${TITLES[by]}${why}.`,
    detail:
      figures(rival, how === 'tie' ? [by, 'slowdown', 'max-wait'] : [by, 'max-wait']) +
      (behind ? ` The first that is clearly behind has ${stated(behind)}.` : ''),
  };
}

/** What happened in one schedule, as the rest of a sentence. */
export function outcomeOf({
  jobs,
  completed,
  makespan,
  meanWait,
  maxWait,
  deadlines,
}: Metrics): string {
  const done =
    completed === jobs
      ? plural(jobs, 'job')
      : `${formatNumber(completed)} of ${plural(jobs, 'job')}`;
  const met =
    deadlines.total > 0
      ? ` and met ${formatNumber(deadlines.met)} of ${plural(deadlines.total, 'deadline')}`
      : '';
  const waits =
    maxWait === 0
      ? 'no job waited'
      : `the mean wait was ${formatSeconds(meanWait)}, and the longest ${formatSeconds(maxWait)}`;
  return makespan === 0
    ? `completed ${done}.`
    : `completed ${done} in ${formatSeconds(makespan)}${met}; ${waits}.`;
}

export function capital(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

function isClose(a: number, b: number): boolean {
  return Math.abs(a - b) <= LEAST_GAP * Math.max(a, b);
}

function differ(a: Estimate, b: Estimate): boolean {
  return !isClose(a.mean, b.mean) && Math.abs(a.mean - b.mean) > (a.margin ?? 0) + (b.margin ?? 0);
}

/** Rounded down, so that it never overstates a lead. */
function gapOf(less: number, more: number): string {
  return `${Math.floor(100 * (1 - less / more) + 1e-9)}%`;
}

/** What a lead costs in the longest wait, as the end of a sentence. */
function priceOf(ours: Estimate, theirs: Estimate): string {
  const is = 'its longest wait is';
  if (ours.mean === theirs.mean) return `, and ${is} the same`;
  if (!differ(ours, theirs)) return `, and ${is} not clearly different`;
  if (ours.mean < theirs.mean) return `, and ${is} ${gapOf(ours.mean, theirs.mean)} shorter`;
  const ratio = ours.mean / theirs.mean;
  if (ratio === Infinity) return `, but ${is} ${formatSeconds(ours.mean)} longer`;
  return ratio < 2
    ? `, but ${is} ${Math.round(100 * (ratio - 1))}% longer`
    : `, but ${is} ${formatNumber(Number(ratio.toFixed(1)))} times as long`;
}
