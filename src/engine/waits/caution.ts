/** Allows for what the network cannot know. Chances are of a start before each bin, as from `startedBefore`. */
import { HOUR_MS } from '../../model/units.ts';
import { BINS } from './bins.ts';
import { kindOf, type Experience } from './experience.ts';
import { delayed, startedBefore } from './forecast.ts';
import type { Situation } from './situation.ts';

/**
 * The first guess has this share in every forecast, and besides that counts as much as so many waits of the job's
 * kind. If it is the worse, it has a further share where the backlog is twice as long as any that was learnt from.
 */
const GUESS = { share: 0.02, waits: 5, ofExcess: 0.5 };
/** A user's waiting jobs tend to be late together. From about so many on, they have this chance of a far longer wait. */
const BURST = { jobs: 60, chance: 0.04, longerByBins: 2 };
/** Bounds are wider at first. Half of that is gone after so many waits. */
const FIRST_DOUBT = { size: 1.3, waits: 500 };
/** After this long, a queue is as likely to be in its usual state as in its present one. */
const SITUATION_HALF_LIFE_MS = 4 * HOUR_MS;

/** @param hazards the network's, which are changed. */
export function cautiousChances(
  hazards: Float64Array,
  guess: Float64Array,
  situation: Situation,
  experience: Experience,
): Float64Array {
  for (let bin = experience.firstUnseenBin(situation); bin < BINS; bin++)
    hazards[bin] = Math.max(hazards[bin]!, guess[bin]!);
  // Beyond the backlogs that it has seen, waits are taken to grow in step with the backlog.
  const excess = experience.excessOf(situation);
  const learnt = delayed(startedBefore(hazards), excess);
  const { jobs } = situation.own;
  const burstChance = (BURST.chance * jobs) / (jobs + BURST.jobs);
  const withBurst =
    jobs > 0 ? mixed(learnt, delayed(learnt, BURST.longerByBins), burstChance) : learnt;
  const guessed = startedBefore(guess);
  const withExcess = mixed(
    withBurst,
    worseOf(withBurst, guessed),
    GUESS.ofExcess * Math.min(1, excess),
  );
  const waits = experience.seen.waitsByKind[kindOf(situation)]!;
  return mixed(guessed, withExcess, ((1 - GUESS.share) * waits) / (GUESS.waits + waits));
}

/** For a job that will be submitted in `inMs`. A full queue may well stay so, so its chances only fall. */
export function laterChances(
  now: Float64Array,
  inMs: number,
  usual: readonly number[] | undefined,
): Float64Array {
  if (!usual || inMs <= 0) return now;
  return mixed(worseOf(now, usual), now, 2 ** (-inMs / SITUATION_HALF_LIFE_MS));
}

/** How far a forecast's bounds should be widened, where 0 is not at all. */
export function doubtOf({ own }: Situation, { waits }: Experience): number {
  return Math.log1p(own.jobs / BURST.jobs) + FIRST_DOUBT.size / (1 + waits / FIRST_DOUBT.waits);
}

function worseOf(a: Float64Array, b: ArrayLike<number>): Float64Array {
  return a.map((chance, bin) => Math.min(chance, b[bin]!));
}

function mixed(a: Float64Array, b: Float64Array, shareOfB: number): Float64Array {
  return a.map((chance, bin) => chance + shareOfB * (b[bin]! - chance));
}
