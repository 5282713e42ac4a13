// A broker with 100,000 queued jobs on 100 sites. It needs Linux, and no data.
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { quantile } from 'simple-statistics';
import { Client } from '../dist/index.js';
import { printTable, scratch, serve, whole } from './support.js';

const JOBS = 100_000;
const JOBS_PER_REQUEST = 1000;
const SITES = 100;
const QUOTES = 1000;
const HOUR_S = 3600;
const LONGEST_JOB_S = 40;

const inHours = (hours) => new Date(Date.now() + hours * HOUR_S * 1000).toISOString();

/** They end soon, so that the broker has ends and starts to handle while it is asked. */
const mixedJob = (n) => ({
  name: `sample-${n}`,
  command: ['sleep', String(LONGEST_JOB_S - (n % 29))],
  cpus: [1, 1, 2, 1, 4, 1, 8][n % 7],
  limitSeconds: 600 * (1 + (n % 11)),
});

const QUEUES = {
  'One array': (client) =>
    client.submit({
      command: ['sleep', String(LONGEST_JOB_S)],
      array: `1-${JOBS}`,
      limitSeconds: HOUR_S,
    }),
  'Separate jobs': (client) => fill(client, mixedJob),
  'Separate, with firm promises': (client) =>
    fill(client, (n) => ({ ...mixedJob(n), deadline: inHours(2000 + (n % 500)) })),
};

/** In turn: no deadline, a distant one, a near one, and one so near that it draws a counter-offer. */
const question = (n) => ({
  ...mixedJob(n),
  deadline: [undefined, inHours(5000), inHours(3), inHours(0.001)][n % 4],
});

export default async function () {
  const rows = [];
  for (const [name, queueUp] of Object.entries(QUEUES))
    rows.push([name, ...(await measure(join(scratch, `home-${rows.length}`), queueUp))]);
  const quotes = ['Median quote, ms', '99th percentile', 'Slowest'];
  printTable(['Queue', ...quotes, 'Peak MB', 'Restart, s', 'Peak MB after it'], rows);
}

async function measure(home, queueUp) {
  process.env.GRIDLARK_HOME = home;
  let broker = await serveGrid();
  try {
    await queueUp(new Client());
    const quotesMs = await askForQuotes(new Client());
    const before = peakMegabytes(broker);
    await stop(broker, 'SIGKILL');
    const begun = performance.now();
    broker = await serveGrid();
    await new Client().quote(question(1));
    const restartMs = performance.now() - begun;
    quotesMs.push(...(await askForQuotes(new Client())));
    const quotes = quantile(quotesMs, [0.5, 0.99, 1]).map(whole);
    return [...quotes, before, (restartMs / 1000).toFixed(1), peakMegabytes(broker)];
  } finally {
    await stop(broker, 'SIGTERM');
    // Running jobs outlive a broker.
    await sleep(LONGEST_JOB_S * 1000);
  }
}

function serveGrid() {
  const sites = Array.from({ length: SITES }, (_, n) => ({
    name: `site-${n}`,
    price: 0.01 * (n % 5),
    pools: [{ name: 'main', cpus: [2, 4, 8][n % 3], speed: 1 + (n % 4) / 4 }],
  }));
  const grid = join(scratch, 'grid.json');
  writeFileSync(grid, JSON.stringify({ sites }));
  return serve(['--grid', grid]);
}

async function fill(client, jobFor) {
  for (let first = 0; first < JOBS; first += JOBS_PER_REQUEST) {
    const jobs = Array.from({ length: JOBS_PER_REQUEST }, (_, n) => ({
      key: String(n),
      ...jobFor(first + n),
    }));
    await client.putBatch(`from-${first}`, { directory: scratch, jobs });
  }
}

/** Every tenth quote is followed by a submission, so that no answer can be kept for the next. */
async function askForQuotes(client) {
  const quotesMs = [];
  for (let n = 0; n < QUOTES / 2; n++) {
    const asked = performance.now();
    await client.quote(question(n));
    quotesMs.push(performance.now() - asked);
    if (n % 10 === 0) await client.submit(mixedJob(n));
    await sleep(10);
  }
  return quotesMs;
}

async function stop(broker, signal) {
  broker.kill(signal);
  await once(broker, 'exit');
}

function peakMegabytes({ pid }) {
  return whole(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1] / 1024);
}
