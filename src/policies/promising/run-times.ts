import type { Job } from '../../engine/policy.ts';
import { SECOND_MS } from '../../model/units.ts';
import { groupBy } from '../../model/group-by.ts';
import { totalOf } from '../../model/total.ts';

/** An earlier run, as evidence for one job. */
export interface Sample {
  readonly ms: number;
  /** If not, the run says only that the work takes at least this long. */
  readonly completed: boolean;
  /** How many runs it counts as. */
  readonly weight: number;
  /** The same for the tasks of one array, and undefined for any other run. */
  readonly array?: number;
}

/** How many runs the chance counts as that the job is unlike all the earlier ones. */
const SURPRISE_WEIGHT = 0.4;
/** Work changes in spells, so the latest runs are counted this many more times. */
const LATEST_EXTRA = [3, 1.5, 0.75, 0.4];
/** Each run is spread over nearby times, by at least this much on a log scale, or by this share of their deviation. */
const SMOOTHING = { least: 0.08, ofDeviation: 0.3 };
/** Runs are taken to be this much longer than measured. Starting a process takes more or less time. */
export const JITTER_MS = 200;
/** Where commands are unknown, runs that deviate by more than this on a log scale are taken to be of different work. */
const STEADY_DEVIATION = 0.7;
/** A job has outlived the evidence once it has run this many times the longest run, and a second more. */
const OUTLIVED_FACTOR = 1.5;

/** The chance that a job keeps to its `cautiousMs`. */
const CAUTION = 0.95;

/** The distribution of a job's run time at speed 1. Part of it lies on earlier runs, and the rest between those and the limit. */
export class RunTimes {
  /** The times of the completed runs, ascending, and the share of the earlier runs that each stands for. */
  private readonly timesMs: number[] = [];
  private readonly shares: number[] = [];
  /** The share of the earlier runs that were still going after the longest completed one. */
  private readonly longerShare: number;
  private readonly surprise: number;
  private readonly smoothing: number;
  private readonly limitMs: number;
  private readonly estimateMs: number;
  private knownCautiousMs: number | undefined;
  readonly expectedMs: number;

  /** @param samples latest first. */
  constructor(
    private readonly samples: readonly Sample[],
    { limitMs, estimateMs, work }: Pick<Job, 'limitMs' | 'estimateMs'> & Partial<Pick<Job, 'work'>>,
  ) {
    this.limitMs = limitMs;
    this.estimateMs = estimateMs;
    // The estimate of Kaplan and Meier: a run that was cut short passes its weight on to the longer ones.
    const ascending = samples
      .map(({ ms, completed, weight }, age) => ({
        ms: Math.min(ms, limitMs),
        completed,
        weight: weight * (1 + (LATEST_EXTRA[age] ?? 0)),
      }))
      .sort((a, b) => a.ms - b.ms || Number(b.completed) - Number(a.completed));
    let weightLeft = totalOf(ascending, ({ weight }) => weight);
    let shareLeft = 1;
    for (const { ms, completed, weight } of ascending) {
      if (completed) {
        const share = Math.min(1, weight / weightLeft) * shareLeft;
        this.timesMs.push(ms);
        this.shares.push(share);
        shareLeft -= share;
      }
      weightLeft -= weight;
    }
    this.longerShare = shareLeft;
    const completed = samples.filter((sample) => sample.completed);
    const count = totalOf(completed, ({ weight }) => weight);
    this.surprise = SURPRISE_WEIGHT / (SURPRISE_WEIGHT + count);
    const deviation = logDeviation(completed);
    // A few runs that end at once do not make a long one more likely.
    const upwards = work ? Math.min(deviation, upperLogDeviation(this.timesMs)) : deviation;
    this.smoothing = Math.max(SMOOTHING.least, SMOOTHING.ofDeviation * Math.min(1, upwards));
    // Only the mean adds up to the time that many jobs take.
    const isOneWork = work !== undefined || deviation < STEADY_DEVIATION;
    const usualMs = isOneWork ? meanMs(completed) : recentMs(completed);
    const longerMs = 2 * (ascending.at(-1)?.ms ?? 0);
    const mixedMs = (1 - shareLeft) * usualMs + shareLeft * longerMs;
    this.expectedMs =
      count === 0 ? estimateMs : Math.max(1, Math.min(limitMs, Math.round(mixedMs)));
  }

  /** How many completed runs it rests on. */
  get runs(): number {
    return this.timesMs.length;
  }

  /** A job that has run for longer than this is not like the earlier runs. */
  get outlivedMs(): number {
    return OUTLIVED_FACTOR * (this.timesMs.at(-1) ?? Infinity) + SECOND_MS;
  }

  /** The expected run time of a job that is still going after `ranMs`. */
  expectedAfterMs(ranMs: number): number {
    if (ranMs < this.expectedMs || this.runs === 0) return this.expectedMs;
    if (ranMs >= this.outlivedMs) return this.limitMs < Infinity ? this.limitMs : 2 * ranMs;
    let [share, sumMs] = [0, 0];
    for (const [index, ms] of this.timesMs.entries()) {
      if (ms <= ranMs) continue;
      share += this.shares[index]!;
      sumMs += this.shares[index]! * ms;
    }
    return Math.min(this.limitMs, Math.ceil(share > 0 ? sumMs / share : this.outlivedMs));
  }

  /** The chance that each of `tasks` like jobs takes no longer than `ms`. */
  chanceWithin(ms: number, tasks = 1): number {
    if (ms >= this.limitMs) return 1;
    if (ms <= 0) return 0;
    const { timesMs, shares, smoothing, surprise } = this;
    let like = 0;
    for (let index = 0; index < timesMs.length; index++)
      like += shares[index]! / (1 + ((timesMs[index]! + JITTER_MS) / ms) ** (1 / smoothing));
    const unlike = this.chanceIfUnlike(ms);
    return (1 - surprise) * (like + this.longerShare * unlike) ** tasks + surprise * unlike;
  }

  /** The distribution of the mean of an array's tasks. Only what varied within earlier arrays is taken to average out. */
  meanOf(tasks: number): RunTimes {
    const inArrays = this.samples.filter(
      ({ array, completed }) => array !== undefined && completed,
    );
    if (tasks <= 2 || inArrays.length === 0) return this;
    const byArray = groupBy(inArrays, ({ array }) => array);
    const samples = this.samples.map((sample) => {
      const siblings = sample.completed ? byArray.get(sample.array) : undefined;
      if (!siblings) return sample;
      const centreMs = meanMs(siblings);
      const spread = Math.min(1, Math.sqrt(1 / tasks + 1 / siblings.length));
      return { ...sample, ms: centreMs + (sample.ms - centreMs) * spread };
    });
    return new RunTimes(samples, { limitMs: this.limitMs, estimateMs: this.estimateMs });
  }

  /** As `chanceWithin`, for jobs that are still going after `ranMs`. */
  chanceWithinAfter(ranMs: number, ms: number, tasks = 1): number {
    const [within, ended] = [this.chanceWithin(ms, tasks), this.chanceWithin(ranMs, tasks)];
    return within === 1 ? 1 : Math.max(0, within - ended) / (1 - ended);
  }

  /** A time that the job should very likely keep to. With little evidence, it is the limit. */
  get cautiousMs(): number {
    return (this.knownCautiousMs ??= this.boundMs(CAUTION));
  }

  private boundMs(chance: number): number {
    let within = 0;
    for (const [index, ms] of this.timesMs.entries()) {
      within += (1 - this.surprise) * this.shares[index]!;
      if (within >= chance) return Math.min(this.limitMs, Math.max(this.expectedMs, ms));
    }
    return this.limitMs < Infinity ? this.limitMs : Math.max(this.estimateMs, 2 * this.expectedMs);
  }

  /** Half of the unlike jobs are taken to need their whole limit. The rest lie between the longest run and that. */
  private chanceIfUnlike(ms: number): number {
    const longestMs = this.timesMs.at(-1);
    if (longestMs === undefined) return ms / this.limitMs / 2;
    if (ms <= longestMs) return 0;
    if (this.limitMs === Infinity) return (1 - Math.sqrt(longestMs / ms)) / 2;
    return Math.log(ms / longestMs) / Math.log(this.limitMs / longestMs) / 2;
  }
}

function meanMs(samples: readonly Sample[]): number {
  let [weights, sumMs] = [0, 0];
  for (const { ms, weight } of samples) {
    weights += weight;
    sumMs += weight * ms;
  }
  return sumMs / weights;
}

/** A geometric mean in which each run counts as much as all before it. */
function recentMs(samples: readonly Sample[]): number {
  return samples.reduceRight((before, { ms }) => Math.sqrt(before * ms), samples.at(-1)!.ms);
}

function logDeviation(samples: readonly Sample[]): number {
  let [sum, squares] = [0, 0];
  for (const { ms } of samples) {
    const log = Math.log(ms + JITTER_MS);
    sum += log;
    squares += log * log;
  }
  const { length } = samples;
  return length < 2 ? 0 : Math.sqrt(Math.max(0, squares - (sum * sum) / length) / (length - 1));
}

/** The deviation from the median of the longer half, on a log scale. */
function upperLogDeviation(ascendingMs: readonly number[]): number {
  const [medianMs = 0, ...longerMs] = ascendingMs.slice((ascendingMs.length - 1) >> 1);
  const squares = totalOf(
    longerMs,
    (ms) => Math.log((ms + JITTER_MS) / (medianMs + JITTER_MS)) ** 2,
  );
  return Math.sqrt(squares / Math.max(1, longerMs.length));
}
