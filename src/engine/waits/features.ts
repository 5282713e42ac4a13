/** A situation as the network sees it. To change any of this is to change the saved format. */
import { clamp } from '../../model/clamp.ts';
import { DAY_MS } from '../../model/units.ts';
import { BINS, placeOf } from './bins.ts';
import { firstGuess } from './first-guess.ts';
import { scaled, unscaled, usedShareOf, type Groups, type JobGroup } from './job-group.ts';
import type { Ahead, Situation } from './situation.ts';

export const INPUTS = 68;
export const LANDMARKS = 8;
const WEEK_MS = 7 * DAY_MS;

export interface Features {
  /** Each is roughly between -2 and 2. */
  readonly values: Float64Array;
  /** Waits at which a start may well come, such as when running jobs reach their limits, as places among the bins. */
  readonly landmarks: Float64Array;
  /** The first guess of each bin's hazard. */
  readonly guess: Float64Array;
}

export function featuresOf(situation: Situation): Features {
  const { groups, repeats, own } = situation;
  const landmarks = Float64Array.from(
    [
      situation.roomMs,
      situation.backfillMs,
      situation.turnMs,
      situation.likelyTurnMs,
      situation.ownTurnMs,
      unscaled(waitsOf(groups.repeats, groups).lastWait),
      situation.othersWaitMs || unscaled(waitsOf(groups.user, groups).quickWait),
      repeats.oldestMs || own.oldestMs,
    ],
    (ms) => Math.min(BINS, placeOf(ms)),
  );
  const values = Float64Array.of(
    ...ofRoom(situation),
    ...ofWaiting(situation),
    ...ofLimits(situation),
    ...ofPast(situation),
    ...landmarks.map((place) => (3.5 * place) / BINS - 1.5),
  );
  return { values, landmarks, guess: firstGuess(situation) };
}

/** The job's size, and whether it fits. */
function ofRoom({ request, cpus, idleCpus, competing, smaller, backfillMs, turnMs }: Situation) {
  return [
    amount(request.cpus) - 0.7,
    2 * Math.sqrt(request.cpus / cpus) - 0.5,
    1.5 * (time(request.limitMs) - 1.2),
    2 * (idleCpus / cpus) - 0.5,
    ratio(idleCpus, request.cpus),
    request.cpus <= idleCpus ? 1 : -1,
    Number(request.cpus + competing.cpus <= idleCpus),
    Number(request.cpus + smaller.cpus <= idleCpus),
    Number(backfillMs === 0),
    Number(turnMs === 0),
  ];
}

function ofWaiting(situation: Situation) {
  const { nowMs, cpus, groups, all, narrower, smaller, own, ownSmaller, repeats } = situation;
  const countAndAge = ({ jobs, oldestMs }: Ahead) => [amount(jobs), time(oldestMs)];
  return [
    amount(all.jobs) - 0.7,
    time(all.oldestMs) - 1,
    Math.min(3, Math.log1p(all.cpus / cpus)),
    time(all.work / cpus) - 0.7,
    ...[narrower, smaller, own, repeats].flatMap(countAndAge),
    Number(repeats.jobs > 0),
    time(ownSmaller.oldestMs),
    Math.min(3, 2 * Math.log1p(own.cpus / cpus)),
    amount(groups.queue.pending),
    time(nowMs - (groups.queue.oldest?.submitMs ?? nowMs)),
  ];
}

/** How near the user and the queue are to the most that they have been allowed. */
function ofLimits({ request, nowMs, cpus, groups, own, repeats, ownRunningCpus }: Situation) {
  const { user, queue } = groups;
  return [
    amount(user.running),
    2 * (ownRunningCpus / cpus),
    ratio(ownRunningCpus + own.cpus + request.cpus, user.peakCpus(nowMs)),
    ratio(queue.runningCpus + queue.pendingCpus + request.cpus, queue.peakCpus(nowMs)),
    ratio(groups.repeats.running + repeats.jobs + 1, groups.repeats.peakCpus(nowMs) / request.cpus),
    time(request.limitMs * usedShareOf(groups)) - 1,
    time(own.work / Math.max(request.cpus, user.peakCpus(nowMs))),
  ];
}

/** Recent waits, how long ago things last happened, and the time of day and of the week. */
function ofPast({ nowMs, groups, hidesOthers }: Situation) {
  const { all, user, queue, width, shape, repeats } = groups;
  const wait = (value: number) => value / 4 - 0.5;
  const waits = (group: JobGroup) => {
    const { quickWait, slowWait } = waitsOf(group, groups);
    return [wait(quickWait), wait(slowWait)];
  };
  const phase = (periodMs: number) => (2 * Math.PI * nowMs) / periodMs;
  return [
    ...[all, user, queue, width, shape, repeats].flatMap(waits),
    wait(waitsOf(user, groups).lastWait),
    wait(waitsOf(repeats, groups).lastWait),
    Number(repeats.past.starts === 0),
    time(nowMs - all.past.lastStartMs),
    time(nowMs - user.past.lastStartMs) - 1,
    time(nowMs - repeats.past.lastStartMs) - 1,
    time(nowMs - user.past.lastSubmitMs) - 0.5,
    time(nowMs - all.past.lastEndMs),
    Number(hidesOthers),
    Number(groups.user.past.starts === 0),
    ...[DAY_MS, WEEK_MS].map(phase).flatMap((angle) => [Math.sin(angle), Math.cos(angle)]),
  ];
}

/** A group with no waits of its own, as ours is on the first day, borrows those of the most similar jobs. */
function waitsOf(group: JobGroup, { shape, width, all }: Groups) {
  return ([group, shape, width].find(({ past }) => past.starts > 0) ?? all).past;
}

function time(ms: number): number {
  return scaled(Math.min(ms, 4 * WEEK_MS)) / 4;
}

function amount(count: number): number {
  return Math.log1p(count) / 3;
}

function ratio(a: number, b: number): number {
  return clamp(Math.log((a + 0.5) / (b + 0.5)) / 2, -2, 2);
}
