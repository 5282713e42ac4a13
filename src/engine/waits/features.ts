/** The network's inputs. Each is roughly between -2 and 2. To change them is to change the saved format. */
import { DAY_MS } from '../../model/units.ts';
import { scaled, type JobGroup } from './job-group.ts';
import type { Ahead, Situation } from './situation.ts';

const WEEK_MS = 7 * DAY_MS;

const time = (ms: number) => scaled(Math.min(ms, 4 * WEEK_MS)) / 4;
const amount = (count: number) => Math.log1p(count) / 3;
const ratio = (a: number, b: number) =>
  Math.max(-2, Math.min(2, Math.log((a + 0.5) / (b + 0.5)) / 2));

export function featuresOf(situation: Situation): Float64Array {
  const { request, nowMs, groups, cpus, idleCpus, all, competing, own } = situation;
  const { user, queue, width, shape, series } = groups;
  const fits = request.cpus <= idleCpus;
  const ahead = ({ jobs, oldestMs }: Ahead) => [amount(jobs), time(oldestMs)];
  const waits = ({ waits }: JobGroup) => [waits.quick / 4 - 0.5, waits.slow / 4 - 0.5];
  const phase = (periodMs: number) => (2 * Math.PI * nowMs) / periodMs;
  const runMs =
    series.runs.count > 0 ? series.usedShare * request.limitMs : user.usedShare * request.limitMs;
  return Float64Array.of(
    amount(request.cpus) - 0.7,
    2 * Math.sqrt(request.cpus / cpus) - 0.5,
    1.5 * (time(request.limitMs) - 1.2),

    2 * (idleCpus / cpus) - 0.5,
    ratio(idleCpus, request.cpus),
    fits ? 1 : -1,
    Number(request.cpus + competing.cpus <= idleCpus),
    Number(request.cpus + situation.smaller.cpus <= idleCpus),
    Number(situation.canBackfill),
    ratio(situation.headRoomMs, request.limitMs),
    time(situation.roomMs),
    time(situation.turnMs) - 1,
    time(situation.likelyWork / cpus) - 0.7,

    amount(all.jobs) - 0.7,
    time(all.oldestMs) - 1,
    Math.log1p(all.cpus / cpus),
    ...ahead(situation.narrower),
    ...ahead(situation.smaller),
    ...ahead(own),
    ...ahead(situation.series),
    Number(situation.series.jobs > 0),
    time(situation.ownSmaller.oldestMs),
    2 * Math.log1p(own.cpus / cpus),
    amount(queue.pending),
    time(nowMs - queue.oldestSubmitMs),

    amount(user.running),
    2 * (situation.ownRunningCpus / cpus),
    ratio(situation.ownRunningCpus + own.cpus + request.cpus, user.peakCpus(nowMs)),
    ratio(queue.runningCpus + queue.pendingCpus + request.cpus, queue.peakCpus(nowMs)),
    ratio(series.running + situation.series.jobs + 1, series.peakCpus(nowMs) / request.cpus),
    time(runMs) - 1,
    time(
      (own.cpus * runMs) / Math.max(request.cpus, situation.ownRunningCpus, user.peakCpus(nowMs)),
    ),

    ...waits(groups.all),
    ...waits(user),
    ...waits(queue),
    ...waits(width),
    ...waits(shape),
    ...waits(series),
    user.waits.last / 4 - 0.5,
    series.waits.last / 4 - 0.5,
    Number(series.waits.count === 0),
    time(nowMs - groups.all.waits.lastAtMs),
    time(nowMs - user.waits.lastAtMs) - 1,
    time(nowMs - series.waits.lastAtMs) - 1,
    time(nowMs - user.lastSubmitMs) - 0.5,
    time(nowMs - groups.all.runs.lastAtMs),

    Math.sin(phase(DAY_MS)),
    Math.cos(phase(DAY_MS)),
    Math.sin(phase(WEEK_MS)),
    Math.cos(phase(WEEK_MS)),
  );
}

export const FEATURES = 60;
