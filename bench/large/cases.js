// Each case has its full size, and `prepare(lab, size)`, which returns a function that makes the request.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { seedHistory } from './history.js';

const LIMIT_S = 60;
const WORK = { command: ['./hold'], site: 'main' };
const ON_REFUSAL = ['best-effort', 'accept', 'withdraw'];

const inSeconds = (seconds) => new Date(Date.now() + 1000 * seconds).toISOString();
const list = (length, make) => Array.from({ length }, (_, n) => make(n));

/** Eight CPUs would run so many jobs to their limits in an eighth of this time. */
const ample = (jobs) => inSeconds(jobs * LIMIT_S);
/** And in twice this time. */
const tight = (jobs) => inSeconds((jobs * LIMIT_S) / 16);

/** An answer over HTTP has no command whose costs could be shown. */
const overHttp =
  (request, expected = '') =>
  async () => {
    const answer = await request();
    if (!answer.includes(expected)) throw new Error(`the answer lacks ${expected}`);
  };

function array({ directory }, size, deadline) {
  return { ...WORK, directory, array: `1-${size}`, limitSeconds: LIMIT_S, deadline };
}

const arrayRequest = (route, deadline, status, expected) => ({
  size: 100_000,
  prepare: async (lab, size) =>
    overHttp(lab.request(route, array(lab, size, deadline(size)), status), expected),
});

/** The last command is the one that is measured. */
const arrayCommand = (...commands) => ({
  size: 100_000,
  async prepare(lab, size) {
    await lab.request('POST /api/v1/jobs', array(lab, size, ample(size)), 201)();
    for (const earlier of commands.slice(0, -1)) await lab.command([earlier, '1'])();
    return lab.command([commands.at(-1), '1']);
  },
});

const batch = (size, jobsOf, { onRefusal, again = false } = {}) => ({
  size,
  async prepare(lab, n) {
    const jobs = jobsOf(n).map((job, key) => ({ key: String(key), ...WORK, ...job }));
    const put = lab.request('PUT /api/v1/batches/b', { directory: lab.directory, onRefusal, jobs });
    if (again) await put();
    return overHttp(put);
  },
});

const promised = (deadline) => ({ limitSeconds: LIMIT_S, deadline });

function fanOutAndJoin(size) {
  const job = promised(ample(size));
  const middle = list(size - 2, () => ({ ...job, after: ['0'] }));
  return [job, ...middle, { ...job, after: list(size - 2, (n) => String(n + 1)) }];
}

const inputTree = {
  size: 200_000,
  async prepare(lab, size) {
    const { directory } = lab;
    for (let n = 0; n < size; n++) {
      const folder = join(directory, 'tree', String(Math.floor(n / 1000)));
      if (n % 1000 === 0) mkdirSync(folder, { recursive: true });
      writeFileSync(join(folder, String(n)), '');
    }
    const job = { ...WORK, directory, inputs: ['tree'] };
    return overHttp(lab.request('POST /api/v1/jobs', job, 201));
  },
};

/** The jobs are a member's, so that `wait --all` can be asked about them and not about the bystanders'. */
const history = (requestOf, shapeOf = () => ({})) => ({
  size: 200_000,
  async prepare(lab, jobs) {
    const member = JSON.parse(await lab.request('POST /api/v1/members', { name: 'ada' }, 201)());
    await lab.stop();
    seedHistory(lab.home, member.name, { jobs, ...shapeOf(jobs) });
    await lab.start();
    const asMember = { GRIDLARK_TOKEN: member.token };
    // It fails unless the broker takes the jobs to be that member's.
    await lab.command(['explain', shapeOf(jobs).tasks ? '1.1' : '1'], asMember)();
    return requestOf(lab, asMember);
  },
});

const prune = (lab) => lab.command(['prune', '--older-than', '30d']);
const exportAll = (lab) => lab.command(['export', '--out', 'history.csv']);
const twoArrays = (jobs) => ({ tasks: jobs / 2 });

export const CASES = {
  'quote-firm': arrayRequest('POST /api/v1/quotes', ample, 200, '"promise":"firm"'),
  'quote-refused': arrayRequest('POST /api/v1/quotes', tight, 200, '"refusal":"'),
  'submit-firm': arrayRequest('POST /api/v1/jobs', ample, 201, '"promise":"firm"'),
  'submit-refused': arrayRequest('POST /api/v1/jobs', tight, 422, 'unmeetable'),
  'array-show': arrayCommand('show'),
  'array-cancel': arrayCommand('cancel'),
  'array-retry': arrayCommand('cancel', 'retry'),
  'batch-no-limits': batch(8000, (n) => list(n, () => ({ deadline: ample(n) }))),
  ...Object.fromEntries(
    ON_REFUSAL.map((onRefusal) => [
      `batch-tight-${onRefusal}`,
      batch(20_000, (n) => list(n, () => promised(tight(n))), { onRefusal }),
    ]),
  ),
  'batch-fan-out': batch(10_000, fanOutAndJoin),
  'batch-again': batch(20_000, (n) => list(n, () => promised(ample(n))), { again: true }),
  'batch-largest': batch(1_000_000, (n) => list(n, () => ({}))),
  'input-tree': inputTree,
  'prune-separate': history(prune, () => ({ logs: true })),
  'prune-arrays': history(prune, twoArrays),
  'prune-run': history(prune, () => ({ batch: 'run' })),
  'wait-all': history((lab, asMember) => lab.command(['wait', '--all'], asMember)),
  'jobs-table': history((lab) => lab.command(['jobs'])),
  'jobs-json': history((lab) => lab.command(['jobs', '--json'])),
  'export-separate': history(exportAll),
  'export-arrays': history(exportAll, twoArrays),
  'what-if': history((lab) => overHttp(lab.request('POST /api/v1/what-if', { policy: 'easy' }))),
  metrics: history((lab) => overHttp(lab.request('GET /metrics'))),
};
