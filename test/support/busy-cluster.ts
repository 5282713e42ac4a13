/** A cluster and its past, for a broker in a `fakeWorld`. */
import { HOUR_MS, MINUTE_MS } from '../../src/model/units.ts';

export const CAMPUS = { name: 'campus', kind: 'slurm', pools: [] };
export const STRANGER = '48151623';

const POOLS = { main: 8, big: 64 };

/** Someone else's jobs, one an hour up to `untilMs`. Each waits for half an hour, and runs for ten minutes. */
export const pastJobs = (count, untilMs, partition = 'main') =>
  Array.from({ length: count }, (_, index) => {
    const submitMs = untilMs - (count - index) * HOUR_MS;
    return {
      id: `${partition}${submitMs}`,
      user: STRANGER,
      partitions: [partition],
      cpus: 1,
      limitMs: HOUR_MS,
      submitMs,
      startMs: submitMs + 30 * MINUTE_MS,
      endMs: submitMs + 40 * MINUTE_MS,
    };
  });

/** `jobs` are in the pool `main`. */
export const campusReport = ({ jobs = [], identity = 'c1@head', hidesOthers, ...facts } = {}) => ({
  load: 0,
  seesProbe: true,
  identity,
  pools: Object.entries(POOLS).map(([name, cpus]) => ({ name, cpus })),
  queues: {
    main: { idleCpus: 8, jobs, hidesOthers },
    big: { idleCpus: 64, jobs: [], hidesOthers },
  },
  cluster: {
    name: 'c1',
    utcOffsetMs: 0,
    pools: Object.fromEntries(
      Object.entries(POOLS).map(([name, cpus]) => [name, { own: [name], sharing: [name], cpus }]),
    ),
    ...facts,
  },
});

/** As `sacct --parsable2` prints them. */
export const asSacctDump = (jobs, time = (ms) => Math.floor(ms / 1000), cluster = () => 'c1') =>
  [
    'JobID|Cluster|Partition|User|Submit|Start|End|Timelimit|NCPUS|State',
    ...jobs.map(({ partitions, user, submitMs, startMs, endMs }, index) => {
      const times = [submitMs, startMs, endMs].map((ms) => time(ms)).join('|');
      return `${index + 1}|${cluster(index)}|${partitions}|${user}|${times}|01:00:00|1|COMPLETED`;
    }),
  ].join('\n');
