// A lab with no cluster of its own, and accounts on three busy ones whose other jobs come from real logs.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'csv-stringify/sync';
import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import { isOnTime, outcomesOf, percent, sum } from './outcomes.js';
import { dataPath, printTable, scratch, whole } from './support.js';

const [MINUTE, HOUR, DAY] = [60, 3600, 86_400];

const LOGS = {
  KTH: 'KTH-SP2-1996-2.1-cln',
  CTC: 'CTC-SP2-1996-3.1-cln',
  HPC2N: 'HPC2N-2002-2.2-cln',
};

/** The first is the target's. The other checks it in a later season. */
const CASES = [
  { name: 'first', clusters: ['KTH', 'CTC', 'HPC2N'], fromDay: 28, seed: 1 },
  { name: 'later', clusters: ['KTH', 'CTC', 'HPC2N'], fromDay: 200, seed: 2 },
];

const OTHER_POLICIES = ['easy', 'edf', 'mct', 'random', 'sla-learn', 'fuzzy', 'cuckoo', 'hlba'];

const LAB = { jobs: 2000, days: 42, users: 8, cpus: [1, 1, 1, 2, 2, 4, 4, 8] };
const LIMITS = [10 * MINUTE, 20 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, 4 * HOUR];

/**
 * Jobs come at random, and run for a tenth to all of their limit. A deadline is 2 to 24 hours away, evenly on
 * a log scale, and leaves at least an hour beyond the limit.
 */
function labJobs({ fromDay, seed }) {
  const generator = xoroshiro128plus(seed);
  generator.jump();
  const between = (low, high) => low + (high - low) * uniformFloat64(generator);
  const pick = (items) => items[Math.floor(between(0, items.length))];
  const submits = Array.from({ length: LAB.jobs }, () =>
    Math.round(DAY * between(fromDay, fromDay + LAB.days)),
  );
  return submits
    .sort((a, b) => a - b)
    .map((submit, index) => {
      const limit = pick(LIMITS);
      const soonest = Math.max(2 * HOUR, limit + HOUR);
      return {
        id: index + 1,
        user: `user${Math.floor(between(0, LAB.users))}`,
        submit,
        cpus: pick(LAB.cpus),
        limit,
        runtime: Math.round(limit * between(0.1, 1)),
        deadline: Math.round(soonest * (DAY / soonest) ** between(0, 1)),
      };
    });
}

function gridFile(clusters) {
  const sites = clusters.map((name) => ({
    name,
    kind: 'slurm',
    background: dataPath('logs', `${LOGS[name]}.swf.gz`),
  }));
  const path = join(scratch, `${clusters.join('-')}.json`);
  writeFileSync(path, JSON.stringify({ sites }));
  return path;
}

function row(path, clusters, policy) {
  const { jobs, promised, kept, missed, seconds } = outcomesOf(
    { path, grid: gridFile(clusters) },
    ...['--policy', policy, '--no-report'],
  );
  const promises = jobs.filter((job) => job.promise);
  const stated = sum(promises, (job) => job.chance) / promises.length;
  const broken = promises.filter((job) => !isOnTime(job)).length;
  const odds =
    promises.length > 0
      ? [percent(promised), percent(kept), percent(stated), broken]
      : ['', '', '', ''];
  const meanWait = sum(jobs, (job) => job.waiting_time) / jobs.length / MINUTE;
  const cells = [...odds, whole(missed), meanWait.toFixed(1), seconds.toFixed(1)];
  const { backgrounds } = JSON.parse(readFileSync(join(scratch, 'summary.json'), 'utf8'));
  if (backgrounds.some(({ precededBy, outlastedBy }) => precededBy + outlastedBy > 0))
    throw new Error(`A log of ${clusters.join(', ')} does not span the lab's jobs.`);
  return { missed, backgrounds, cells: [clusters.join(', '), `\`${policy}\``, ...cells] };
}

/** Each `--case NAME` chooses one of the cases; by default, all run. */
export default function grid({ case: asked }) {
  for (const lab of CASES.filter(({ name }) => asked.length === 0 || asked.includes(name))) {
    const { name, clusters, fromDay } = lab;
    const path = join(scratch, `lab-${name}.csv`);
    writeFileSync(path, stringify(labJobs(lab), { header: true }));
    const auto = row(path, clusters, 'auto');
    const alone = clusters.flatMap((cluster) =>
      ['easy', 'auto'].map((policy) => row(path, [cluster], policy)),
    );
    const others = OTHER_POLICIES.map((policy) => row(path, clusters, policy));

    const use = auto.backgrounds.map(
      ({ site, utilisation }) => `${percent(utilisation)} of ${site}`,
    );
    console.log(`${name}: ${whole(LAB.jobs)} jobs in days ${fromDay} to ${fromDay + LAB.days}.`);
    console.log(`Other people used ${use.join(', ')}.\n`);
    printTable(
      [
        ...['Clusters', 'Policy', 'Promised', 'Kept', 'Mean stated odds', 'Broken', 'Missed'],
        ...['Mean wait (min)', 'Replay (s)'],
      ],
      [auto, ...alone, ...others].map(({ cells }) => cells),
    );
    const fewest = Math.min(...alone.map(({ missed }) => missed));
    console.log(`\n\`auto\` missed ${auto.missed}, and the best single cluster ${fewest}.\n`);
  }
}
