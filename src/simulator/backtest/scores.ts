/** How often stated bounds held, and how tight they were. */
import {
  LEVELS,
  type BacktestSummary,
  type GroupScore,
  type StatedWait,
  type WaitScore,
} from '../../model/backtest.ts';
import { groupBy } from '../../model/group-by.ts';
import { totalOf } from '../../model/total.ts';
import { DAY_MS, formatDuration, HOUR_MS, MINUTE_MS, SECOND_MS } from '../../model/units.ts';

type Scores = Omit<BacktestSummary, 'jobs' | 'skipped' | 'skippedByReason' | 'eligibleLater'>;

/** Each class has a name, and the most that it takes. */
type Classes = readonly (readonly [name: string, most: number])[];

const WIDTHS: Classes = [
  ['1', 1],
  ['2 to 8', 8],
  ['9 to 64', 64],
  ['65 to 512', 512],
  ['over 512', Infinity],
];

const LIMITS: Classes = [
  ['up to 15m', 15 * MINUTE_MS],
  ['15m to 1h', HOUR_MS],
  ['1h to 6h', 6 * HOUR_MS],
  ['6h to 1d', DAY_MS],
  ['over 1d', Number.MAX_VALUE],
  ['none', Infinity],
];

/** @param waits ten or more, in order of submission. */
export function scoresOf(waits: readonly StatedWait[], originMs: number | undefined): Scores {
  const startOf = (tenth: number) => Math.floor((tenth * waits.length) / 10);
  const [first, ...later] = Array.from({ length: 10 }, (_, tenth) =>
    waits.slice(startOf(tenth), startOf(tenth + 1)),
  );
  const scored = later.flat();
  const partitions = groupBy(scored, ({ job }) => job.row.partition);
  return {
    firstTenth: scoreOf(first!),
    scored: scoreOf(scored),
    overTime: later.map((part) => named(timeText(part[0]!.job.row.submitMs, originMs), part)),
    byCpus: byClass(scored, WIDTHS, ({ job }) => job.cpus),
    byLimit: byClass(scored, LIMITS, ({ job }) => job.limitMs ?? Infinity),
    byPartition: [...partitions]
      .flatMap(([place, part]) => (place ? named(`${place.cluster}/${place.name}`, part) : []))
      .sort((a, b) => b.jobs - a.jobs),
  };
}

export function scoreOf(waits: readonly Omit<StatedWait, 'job'>[]): WaitScore {
  const mean = (valueOf: (wait: (typeof waits)[number]) => number) =>
    totalOf(waits, valueOf) / waits.length;
  const losses = LEVELS.map((level, index) =>
    mean(({ waitMs, boundsMs }) => {
      const excess = logTime(waitMs) - logTime(boundsMs[index]!);
      return excess * (excess > 0 ? level : level - 1);
    }),
  );
  return {
    jobs: waits.length,
    typicalWait: secondsOf(mean(({ waitMs }) => logTime(waitMs))),
    bounds: LEVELS.map((level, index) => ({
      level,
      held: mean(({ waitMs, boundsMs }) => Number(waitMs <= boundsMs[index]!)),
      typical: secondsOf(mean(({ boundsMs }) => logTime(boundsMs[index]!))),
    })),
    loss: totalOf(losses, (loss) => loss / LEVELS.length),
  };
}

/** The added minute keeps a difference of a few seconds from counting as a large factor. */
function logTime(ms: number): number {
  return Math.log1p(ms / MINUTE_MS);
}

function secondsOf(logged: number): number {
  return Math.round((Math.expm1(logged) * MINUTE_MS) / SECOND_MS);
}

function named(name: string, waits: readonly StatedWait[]): GroupScore {
  return { name, ...scoreOf(waits) };
}

function byClass(
  waits: readonly StatedWait[],
  classes: Classes,
  sizeOf: (wait: StatedWait) => number,
): GroupScore[] {
  const groups = groupBy(waits, (wait) => classes.find(([, most]) => sizeOf(wait) <= most));
  return classes.flatMap((each) => (groups.has(each) ? named(each[0], groups.get(each)!) : []));
}

function timeText(ms: number, originMs: number | undefined): string {
  if (originMs === undefined) return formatDuration(ms);
  return new Date(originMs + ms).toISOString().slice(0, 16).replace('T', ' ');
}
