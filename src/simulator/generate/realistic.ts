/**
 * A made-up campus grid with the traits that real logs share: a few users submit most jobs, in bursts
 * of like ones, by day and on weekdays; most jobs are small and short; and limits are round and generous.
 */
import type { Random } from '../../methods/random.ts';
import type { Grid } from '../../model/grid.ts';
import { totalOf } from '../../model/total.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../../model/units.ts';
import type { Scenario, WorkloadJob } from '../../model/workload.ts';
import { totalWork, withDeadlines } from './additions.ts';

const [M, G] = [2 ** 20, 2 ** 30];

const GRID: Grid = {
  sites: [
    {
      name: 'lab',
      bytesPerSecond: 100 * M,
      pools: [1, 2].map((n) => ({ name: `ws-${n}`, cpus: 16, memoryBytes: 128 * G, speed: 1.5 })),
    },
    {
      name: 'campus',
      price: 0.02,
      bytesPerSecond: 100 * M,
      pools: [{ name: 'batch', cpus: 128, memoryBytes: 512 * G }],
    },
    {
      name: 'partner',
      price: 0.05,
      bytesPerSecond: 20 * M,
      pools: [{ name: 'batch', cpus: 64, memoryBytes: 256 * G, speed: 1.25 }],
    },
  ],
};

/** The share of the grid's power that the jobs ask for, over the span of their arrivals. */
const LOAD = 0.75;
const DEADLINE_SHARE = 0.5;
const USERS = 40;
const MEAN_BURST = 4;
/** Jobs that fail at once, whatever they asked for. */
const CRASH_SHARE = 0.08;

/** For 1, 2, 4 and so on to 64 CPUs. */
const WIDTH_WEIGHTS = [35, 12, 16, 16, 11, 7, 3];
const LIMITS_MS = [0.25, 0.5, 1, 2, 4, 8, 12, 24, 48].map((hours) => hours * HOUR_MS);

/** One kind of job that a user submits again and again. */
type JobTemplate = Omit<WorkloadJob, 'id' | 'submitMs'> & { readonly limitMs: number };

export function realisticScenario(random: Random, count = 2000): Scenario {
  const users = Array.from({ length: USERS }, (_, index) =>
    templatesOf(`user-${index + 1}`, random),
  );
  const activity = users.map((_, rank) => 1 / (rank + 1));
  const bursts: WorkloadJob[][] = [];
  for (let left = count; left > 0; left -= bursts.at(-1)!.length) {
    const size = 1 + Math.floor(-Math.log(1 - random.next()) * (MEAN_BURST - 0.5));
    const template = random.pick(users[random.weighted(activity)]!);
    bursts.push(Array.from({ length: Math.min(left, size) }, () => jobOf(template, random)));
  }

  const pools = GRID.sites.flatMap((site) => site.pools);
  const power = totalOf(pools, ({ cpus, speed = 1 }) => cpus * speed);
  const spanMs = totalWork(bursts.flat()) / (LOAD * power);
  const jobs = bursts
    .flatMap((burst) => {
      let submitMs = busyMoment(spanMs, random);
      return burst.map((job) => ({ ...job, submitMs: (submitMs += random.below(30) * SECOND_MS) }));
    })
    .sort((a, b) => a.submitMs - b.submitMs)
    .map((job, index) => ({ ...job, id: String(index + 1) }));
  return { grid: GRID, jobs: withDeadlines(jobs, DEADLINE_SHARE, random) };
}

function templatesOf(user: string, random: Random): JobTemplate[] {
  const origin = random.pick(['lab', 'campus', 'campus']);
  return Array.from({ length: 2 + random.below(4) }, () => {
    const cpus = 2 ** random.weighted(WIDTH_WEIGHTS);
    const runtimeMs = Math.min(DAY_MS, 40 * MINUTE_MS * Math.exp(1.5 * random.normal()));
    const wantedMs = runtimeMs * random.between(1.5, 6);
    return {
      user,
      origin,
      cpus,
      runtimeMs,
      limitMs: LIMITS_MS.find((ms) => ms >= wantedMs) ?? LIMITS_MS.at(-1)!,
      memoryBytes: cpus * random.pick([1, 2, 2, 4]) * G,
      inputBytes: random.pick([10 * M, 200 * M, G, 5 * G]),
    };
  });
}

function jobOf(template: JobTemplate, random: Random): WorkloadJob {
  const ms =
    random.next() < CRASH_SHARE
      ? random.between(SECOND_MS, MINUTE_MS)
      : template.runtimeMs * Math.exp(0.4 * random.normal());
  const runtimeMs = Math.min(template.limitMs, Math.ceil(ms / SECOND_MS) * SECOND_MS);
  return { ...template, id: '', submitMs: 0, runtimeMs };
}

/** Time 0 is midnight before a Monday. Nights and weekends see a third of a working day's arrivals. */
export function busyMoment(spanMs: number, random: Random): number {
  for (;;) {
    const ms = random.below(spanMs / SECOND_MS) * SECOND_MS;
    const hour = (ms % DAY_MS) / HOUR_MS;
    const isWorking = ms % (7 * DAY_MS) < 5 * DAY_MS && hour >= 8 && hour < 18;
    if (isWorking || random.next() < 1 / 3) return ms;
  }
}
