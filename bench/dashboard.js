// A broker with 100,000 jobs, and its dashboard in Chromium. It needs Linux, and no data.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { chromium } from 'playwright-core';
import { Client } from '../dist/index.js';
import { printTable, scratch, serve, whole } from './support.js';

const JOBS = 100_000;
const WATCH_MS = 20_000;

export default async function () {
  process.env.GRIDLARK_HOME = join(scratch, 'home');
  const broker = await serve(['--cpus', '2']);
  const executablePath = execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
  const browser = await chromium.launch({ executablePath });
  const client = new Client();
  try {
    const url = new URL(await client.signInLink()).origin;
    await fill(client);
    const page = await browser.newPage();
    const rows = [['No page open', '', ...(await watch(broker, url))]];
    for (const [name, act] of Object.entries(steps(page, await client.signInLink()))) {
      const begun = performance.now();
      await act();
      rows.push([name, whole(performance.now() - begun), ...(await watch(broker, url))]);
    }
    printTable(['View', 'Shown in, ms', "Broker's CPU", 'Longest stall, ms'], rows);
  } finally {
    await browser.close();
    await client.drain('local');
    await client.cancel((await client.jobs({ state: 'running' })).map(({ id }) => id));
    broker.kill();
    await once(broker, 'exit');
  }
}

/** All are queued, which is the worst case. Two run at a time, so that something changes each second. */
function fill(client) {
  const jobs = Array.from({ length: JOBS }, (_, n) => ({
    key: String(n),
    name: `sample-${n}`,
    command: ['sh', '-c', `sleep 2 # align --in sample-${n}.fastq`],
    limitSeconds: 600,
  }));
  return client.putBatch('bench', { directory: scratch, jobs });
}

function steps(page, link) {
  const shown = (text) => page.getByRole('main').getByText(text).first().waitFor();
  const go = (name) => page.getByRole('link', { name, exact: true }).first().click();
  return {
    Overview: () => page.goto(link).then(() => shown('sample-')),
    Plan: () => go('Plan').then(() => shown('Running, and next to start')),
    Jobs: () => go('Jobs').then(() => shown(`sample-${JOBS - 1}`)),
    'Jobs, scrolled to the end': () =>
      page
        .getByRole('table')
        .evaluate((table) => table.scrollTo(0, table.scrollHeight))
        .then(() => shown(/^sample-0$/)),
    'Jobs, searched': () =>
      page
        .getByRole('searchbox')
        .fill('sample-54321.')
        .then(() => shown('sample-54321')),
    'A waiting job': () => go('54322 sample-54321').then(() => shown('Verdict')),
  };
}

/** The share of a core that the broker uses for a while, and its slowest answer to a health check. */
async function watch({ pid }, url) {
  const cpuMs = () => Number(readFileSync(`/proc/${pid}/schedstat`, 'utf8').split(' ')[0]) / 1e6;
  const [begun, before] = [performance.now(), cpuMs()];
  let longestMs = 0;
  while (performance.now() < begun + WATCH_MS) {
    const asked = performance.now();
    await (await fetch(`${url}/health`)).text();
    longestMs = Math.max(longestMs, performance.now() - asked);
    await sleep(50);
  }
  return [`${whole((100 * (cpuMs() - before)) / (performance.now() - begun))}%`, whole(longestMs)];
}
