import { expect, test } from 'vitest';
import { SiteClock } from '../shell/site-clock.ts';
import { readAccounting } from './accounting.ts';

const DAY = 86_400;
const NOW = 1_800_000_000;
const PUBLIC = 'config PrivateData = none';
const pool = (name) => ({ own: [name], sharing: [name], cpus: 8 });
const rows = (text) => text.replace(/^/gm, 'row ');

/** `sacct` gets each request's window, in seconds ago, and its partitions. */
function cluster(sacct, { config = PUBLIC, pools = [pool('main')] } = {}) {
  const asked = [];
  const run = async (script) => {
    if (script.includes('sacctmgr')) return `uid 7\n${config}`;
    const ago = (flag) => Number(new RegExp(`${flag}=now(?:-(\\d+))?`).exec(script)[1] ?? 0);
    const partitions = /partition=([\w,]+)/.exec(script)[1].split(',');
    asked.push({ from: ago('starttime'), to: ago('endtime'), partitions });
    return sacct(asked.at(-1));
  };
  return { asked, read: readAccounting({ pools, run, clock: new SiteClock() }) };
}

/** One job every so many seconds, in each partition. */
const steady =
  (every) =>
  ({ from, to, partitions }) => {
    const lines = [];
    for (const name of partitions)
      for (let step = Math.ceil(to / every[name]); step * every[name] <= from; step++) {
        const at = NOW - step * every[name];
        const id = `${step}${name.length}`;
        lines.push(`row ${id}|8|${name}|1|1|00:05:00|${at}|${at + 1}|${at + 2}|COMPLETED`);
      }
    return lines.join('\n');
  };

test('what Slurm 22.05 printed is read, with each job once and its wait from Eligible', async () => {
  const { read } = cluster(() =>
    rows(`2|7|main|1|1|1-00:00:00|1798690627|1798690627|1798690628|COMPLETED
6|7|main|1|1|00:02:00|1798690618|1798690620|1798690620|CANCELLED by 0
7|65534|main|2|2|1-00:00:00|1798690619|1798690629|Unknown|RUNNING
9|7|main|1|1|Partition_Limit|1798690626|Unknown|Unknown|PENDING
5_3|7|main|1|1|00:03:00|1798690632|1798690632|1798690636|COMPLETED
10_[30-33:3]|7|main|4|4|00:20:00|1798690620|None|1798691218|CANCELLED by 0`),
  );
  const seconds = (ms) => ms && ms / 1000 - 1798690000;
  const summary = ({ user, cpus, limitMs, submitMs, startMs, endMs }) =>
    [user, cpus, limitMs, ...[submitMs, startMs, endMs].map(seconds)].join();
  expect((await read).jobs.map(summary)).toEqual([
    ',1,120000,618,,620',
    '65534,2,86400000,619,629,',
    ',4,1200000,620,,1218',
    ',4,1200000,620,,1218',
    ',1,,626,,',
    ',1,86400000,627,627,628',
    ',1,180000,632,632,636',
  ]);
});

test('it goes back without gaps, for four weeks or until a pool has enough', async () => {
  const { read, asked } = cluster(steady({ busy: 5, quiet: 3600 }), {
    pools: [pool('busy'), pool('quiet')],
  });
  const { jobs } = await read;
  const count = (name) => jobs.filter(({ partitions }) => partitions[0] === name).length;
  expect(asked.map(({ to }) => to)).toEqual([0, ...asked.slice(0, -1).map(({ from }) => from)]);
  expect(asked.at(-1)).toMatchObject({ from: 28 * DAY, partitions: ['quiet'] });
  expect(asked.length).toBeLessThan(15);
  expect(count('quiet')).toBe(28 * 24 + 1);
  expect(count('busy')).toBeGreaterThanOrEqual(20_000);
  expect(count('busy')).toBeLessThan(26_000);
});

test.for([
  'failure 1 sacct: error: Too wide of a date range in query',
  'failure 124 sacct timed out',
])('after "%s" the windows are narrower', async (failure) => {
  const answer = steady({ main: 3600 });
  const isWide = ({ from, to }) => from - to > 2 * DAY;
  const { read, asked } = cluster((window) => (isWide(window) ? failure : answer(window)));
  expect((await read).jobs).toHaveLength(28 * 24 + 1);
  expect(asked.filter(isWide)).toHaveLength(2);
});

test.for([
  ['failure 127 timeout: failed to run command', 'there is no sacct'],
  ['failure 1 Slurm accounting storage is disabled', 'the cluster keeps no accounting'],
  ['failure 1 sacct: error: Access/permission denied', 'sacct refuses: Access/permission denied'],
])('"%s" is an answer, and is asked for once', async ([failure, whyNot]) => {
  const { read, asked } = cluster(() => failure);
  expect([await read, asked.length]).toEqual([{ whyNot }, 1]);
});

test('a database that cannot be reached is no answer', async () => {
  const failure = 'failure 1 sacct: error: Problem talking to the database: Connection refused';
  await expect(cluster(() => failure).read).rejects.toThrow('Connection refused');
});

test("our own jobs alone are taken only where others' are known not to be hidden", async () => {
  const ours = () => rows('1|7|main|1|1|00:05:00|100|101|102|COMPLETED');
  const hidden = cluster(ours, { config: `${PUBLIC}\nconfig PrivateData = jobs,usage` });
  expect([(await hidden.read).whyNot, hidden.asked]).toEqual([
    expect.stringContaining('PrivateData'),
    [],
  ]);
  const unknown = cluster(ours, { config: 'failure 127 no sacctmgr' });
  expect((await unknown.read).whyNot).toContain('no jobs but yours');
  expect((await cluster(ours).read).jobs).toHaveLength(1);
});
