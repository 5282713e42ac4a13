// What each heavy request costs at one size and at ten times that size, and what it makes others wait.
// It uses only the built program and HTTP, so it can measure any release. It needs Linux, and no data.
import { resolve } from 'node:path';
import { CASES } from './large/cases.js';
import { Bystanders } from './large/bystanders.js';
import { Lab } from './large/lab.js';
import { CLI, printTable, times, whole } from './support.js';

/** To make 400,000 files can take minutes. */
const SETUP_TIMEOUTS = 5;

export default async function ({ case: asked, timeout, checkout }) {
  const names = Object.keys(CASES);
  const chosen = (word) => names.filter((name) => `${name}-`.startsWith(`${word}-`));
  if (!asked.every((word) => chosen(word).length > 0))
    throw new Error(`Choose a case, or its first words, from: ${names.join(', ')}`);
  const timeoutMs = 1000 * Number(timeout);
  if (!(timeoutMs > 0)) throw new Error(`Write a time-out in seconds, not as "${timeout}".`);

  console.log(
    'Pairs are for a tenth of the size and for all of it. CPU seconds include a second or',
  );
  console.log('two of serving the small requests. A ">" marks a request that ran out of time.\n');
  const costs = (who) => [`${who} CPU, s`, 'Ratio', 'Peak MB'];
  const waits = ['Slowest GET /sites, ms', 'Slowest small submit', 'Latest reserved start'];
  printTable(['Case', 'Size', ...costs('Broker'), ...costs('Command'), ...waits], []);
  for (const name of asked.length > 0 ? asked.flatMap(chosen) : names) {
    const { size, prepare } = CASES[name];
    const at = (n) => measure(resolve(checkout, CLI), (lab) => prepare(lab, n), timeoutMs);
    try {
      const pair = [await at(size / 10), await at(size)];
      console.log(`| ${[name, whole(size), ...cellsOf(pair)].join(' | ')} |`);
    } catch (error) {
      console.log(`| ${name} | ${whole(size)} | failed: ${error.message} |`);
      process.exitCode = 1;
    }
  }
}

/** `prepare` does what is not measured, and returns a function that makes the request. */
async function measure(cli, prepare, timeoutMs) {
  const lab = await Lab.open(cli);
  const bystanders = new Bystanders(lab);
  try {
    const prepared = prepare(lab).then(async (request) => {
      await bystanders.reserve(timeoutMs);
      return request;
    });
    const request = await within(SETUP_TIMEOUTS * timeoutMs, prepared);
    if (request === LATE) throw new Error('it could not be set up in time');
    const before = lab.usage();
    bystanders.start();
    const command = await within(
      timeoutMs,
      request().then((usage) => bystanders.served().then(() => usage)),
    );
    const { seconds, megabytes } = lab.usage();
    const broker = { seconds: seconds - before.seconds, megabytes };
    const late = command === LATE;
    return { late, broker, command: late ? undefined : command, waits: bystanders.longestWaits() };
  } finally {
    bystanders.stop();
    await lab.close().catch((error) => console.error(`Could not tidy up: ${error.message}`));
  }
}

const LATE = Symbol('late');

function within(ms, work) {
  let timer;
  const late = new Promise((done) => (timer = setTimeout(done, ms, LATE)));
  return Promise.race([work, late]).finally(() => clearTimeout(timer));
}

function cellsOf(pair) {
  const both = (text) => pair.map((run) => (run.late ? '>' : '') + text(run)).join(', ');
  const costs = (who) => {
    const [small, large] = pair.map((run) => run[who]);
    if (!small || !large) return ['-', '-', '-'];
    const ratio = pair[0].late
      ? '-'
      : (pair[1].late ? '>' : '') + times(large.seconds / small.seconds);
    return [
      both((run) => run[who].seconds.toFixed(2)),
      ratio,
      both((run) => Math.round(run[who].megabytes)),
    ];
  };
  const waits = [0, 1, 2].map((index) => both((run) => Math.round(run.waits[index])));
  return [...costs('broker'), ...costs('command'), ...waits];
}
