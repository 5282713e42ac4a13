/** A ranking of policies, as both the terminal and the report show it. */
import type { Summary } from '../model/results.ts';
import { formatSeconds } from '../model/units.ts';

export const TITLES = {
  missed: 'deadlines missed',
  slowdown: 'bounded slowdown',
  'mean-wait': 'mean wait',
  'max-wait': 'longest wait',
  makespan: 'makespan',
  cost: 'cost',
} as const;

export type Measure = keyof typeof TITLES;

export interface Estimate {
  readonly mean: number;
  /** Half the width of the 95% confidence interval over seeds; null if there was one run. */
  readonly margin: number | null;
}

export interface RankedPolicy {
  readonly rank: number;
  readonly policy: string;
  readonly measures: Readonly<Record<Measure, Estimate>>;
  readonly runs: readonly Summary[];
}

type Format = (value: number) => string;

/** Deadlines and cost are left out where there are none, unless they decide the ranking. */
export function measuresShown(ranked: readonly RankedPolicy[], by: Measure): Measure[] {
  const absent = {
    missed: ranked[0]!.runs[0]!.deadlines.total === 0,
    cost: ranked.every(({ measures }) => measures.cost.mean === 0),
  } as Partial<Record<Measure, boolean>>;
  return (Object.keys(TITLES) as Measure[]).filter((measure) => measure === by || !absent[measure]);
}

export function formatOf(measure: Measure, formatNumber: Format): Format {
  return ['mean-wait', 'max-wait', 'makespan'].includes(measure) ? formatSeconds : formatNumber;
}

export function formatEstimate({ mean, margin }: Estimate, format: Format): string {
  return margin === null ? format(mean) : `${format(mean)} ± ${format(margin)}`;
}

/** Without a margin that is too small to show in the mean's own figures. */
export function tidy({ mean, margin }: Estimate): Estimate {
  return { mean, margin: margin !== null && margin > mean / 2000 ? margin : null };
}

export function howRanked(ranked: readonly RankedPolicy[], by: Measure): string {
  const seeds = Math.max(...ranked.map(({ runs }) => runs.length));
  const whose = ranked[0]!.runs[0]!.failures ? '' : ', for policies that draw at random';
  const intervals = ` ± gives the 95% confidence interval over ${seeds} seeds${whose}.`;
  return `Ranked by ${TITLES[by]}.${seeds > 1 ? intervals : ''}`;
}
