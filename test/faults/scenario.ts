/** The grid, the requests and the kinds of fault that one seed stands for. */
import { MINUTE_MS, SECOND_MS } from '../../src/model/units.ts';

export const BUSY_MS = 3 * MINUTE_MS;
export const OVERHEADS = { launchMs: 2 * SECOND_MS, graceMs: 5 * SECOND_MS };
export const REPORT_EVERY_MS = 10 * SECOND_MS;
export const GRACE_MS = MINUTE_MS;

const FAULTS = [
  'crash',
  'downtime',
  'network',
  'partition',
  'reboot',
  'clock',
  'disk',
  'setup',
  'refusal',
  'delivery',
];
const REACH = { graceMs: GRACE_MS, shares: [{ here: '/', there: '/' }] };
const POLICIES = ['auto', 'auto', 'auto', 'auto', 'sla-learn', 'cuckoo', 'easy', 'edf', 'min-min'];

export const isCrowded = (seed) => seed % 50 === 10;

export function scenario(random, seed) {
  if (isCrowded(seed)) return crowded(random);
  const plain = plainScenario(random);
  return seed % 4 === 0 ? flooded(plain, random) : plain;
}

/** Hundreds of firm tasks at one remote site, which is cut off for moments while others want its room. */
function crowded(random) {
  const tasks = 300 + random.below(200);
  const limitSeconds = 200;
  const cpus = 64;
  const array = (name, count, atMs, deadlineInMs, rest = {}) => ({
    request: {
      command: [name, String(limitSeconds * 0.99), '0'],
      array: `1-${count}`,
      site: 'box',
      limitSeconds,
      bestEffort: true,
      ...rest,
    },
    atMs,
    deadlineInMs,
  });
  const waveMs = (limitSeconds + 17) * SECOND_MS;
  const dueMs = Math.ceil(tasks / cpus) * waveMs + 90 * SECOND_MS;
  const newcomers = Array.from({ length: 8 }, (_, index) =>
    array(`newcomer-${index}`, 8, 35 * SECOND_MS + index * 20 * SECOND_MS, dueMs, {
      cpus: 8,
      priority: 100,
    }),
  );
  const pools = (count) => [{ name: 'main', cpus: count, speed: 1 }];
  return {
    grid: {
      sites: [
        { name: 'here', kind: 'local', price: 0, pools: pools(1) },
        { name: 'box', kind: 'ssh', price: 0, pools: pools(cpus), reach: REACH },
      ],
    },
    policy: random.pick(['auto', 'auto', 'sla-learn', 'cuckoo']),
    faults: new Set(['blink', random.pick(['crash', 'blink'])]),
    crashOdds: 0.002,
    requests: [array('promised', tasks, 5 * SECOND_MS, dueMs), ...newcomers],
  };
}

/** Adds arrays of very short tasks, which run in series, and sends some of the other jobs into their midst. */
function flooded({ requests, ...rest }, random) {
  const floods = [0, 1, 2].map(() => {
    const seconds = Array.from({ length: 80 }, () =>
      random.next() < 0.03 ? random.pick([0.3, 9.9, 20]) : random.pick([0.001, 0.004]),
    );
    const request = {
      command: ['flood', '{}', random.pick(['0', '0', '1'])],
      arguments: seconds.map(String),
      array: random.pick(['1-80', '1-80', '1-80%20']),
      site: 'here',
      limitSeconds: 10,
      retries: random.below(2),
    };
    const atMs = random.pick([0, BUSY_MS / 2, BUSY_MS]) + random.below(10 * SECOND_MS);
    return { request, atMs, cancelInMs: random.next() < 0.2 ? random.below(600) : undefined };
  });
  const others = requests.slice(0, 10).map((each, index) => ({
    ...each,
    // Time enough to reserve for a whole flood, so that followers hold reservations too.
    ...(index === 0 && { waitsForAnother: true, deadlineInMs: 40 * MINUTE_MS }),
    atMs: random.pick(floods).atMs + random.below(SECOND_MS),
  }));
  return { ...rest, policy: 'auto', requests: [...floods, ...others] };
}

function plainScenario(random) {
  const sometimes = (odds, value) => (random.next() < odds ? value : undefined);
  // A firm promise is tested only where nothing excuses it, and where limits and queues make it matter.
  const onlyCrashes = random.next() < 0.4;
  const site = (name, kind) => ({
    name,
    kind,
    // Per CPU-hour, so that costs come out in CPU-seconds.
    price: random.pick([0, 3600, 7200]),
    pools: [{ name: 'main', cpus: 2 + random.below(3), speed: random.pick([0.5, 1, 2]) }],
    reach: kind === 'local' ? undefined : REACH,
  });
  const sites = [
    site('here', 'local'),
    sometimes(0.7, site('box', 'ssh')),
    sometimes(onlyCrashes ? 0.1 : 0.6, site('cluster', 'slurm')),
  ];

  const job = (index) => {
    const limitSeconds = 10 + random.below(60);
    const runSeconds = limitSeconds * random.pick([0.1, 0.5, 0.99, 0.99, 2]);
    return {
      // The program's name tells the fake site how long it runs, and how it exits.
      command: [`job-${index}`, String(runSeconds), random.next() < 0.25 ? '1' : '0'],
      cpus: 1 + random.below(2),
      limitSeconds: sometimes(onlyCrashes ? 1 : 0.85, limitSeconds),
      priority: sometimes(0.3, random.below(101)),
      budget: sometimes(0.4, limitSeconds * random.between(0.5, 5)),
      array: sometimes(0.15, random.pick(['1-3', '1-4%2'])),
      retries: sometimes(0.4, 2),
      requeue: sometimes(0.1, false),
      restartable: sometimes(0.2, true),
      [random.pick(['bestEffort', 'acceptOffer', 'acceptOffer'])]: sometimes(0.7, true),
    };
  };
  return {
    grid: { sites: sites.filter(Boolean) },
    policy: random.pick(POLICIES),
    // Each seed has only some kinds, since one that is always on hides the others.
    faults: new Set(onlyCrashes ? ['crash'] : FAULTS.filter(() => random.next() < 0.5)),
    crashOdds: random.pick([0.005, 0.02, 0.05]),
    requests: Array.from({ length: 10 + random.below(20) }, (_, index) => {
      const request = job(index);
      return {
        request,
        atMs: random.below(BUSY_MS),
        deadlineInMs: sometimes(0.7, SECOND_MS * (20 + random.below(150))),
        waitsForAnother: random.next() < 0.15,
        cancelInMs: sometimes(0.1, random.below(MINUTE_MS)),
      };
    }),
  };
}
