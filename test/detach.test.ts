import { spawn, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { unitOf } from '../src/cli/serve/unit.ts';
import { expectRefusal, user } from './support/cli.ts';
import { firstLine, isAlive, lines, until } from './support/processes.ts';

const slow = { tags: 'slow' };

/** A user whose detached broker is stopped when the test ends. */
function absentUser() {
  const me = user();
  const env = { PATH: process.env.PATH, GRIDLARK_HOME: me.home };
  onTestFinished(() => void spawnSync(process.execPath, ['bin/gridlark.cjs', 'stop'], { env }));
  return me;
}

test('a detached pipeline outlasts its broker, and runs once', slow, async () => {
  const { run, ok, write, path, home } = absentUser();
  const jobs = [
    { name: 'a', run: `echo a >> ran; ${until('go')}` },
    { name: 'b', run: 'echo b >> ran; exit 3', after: ['a'] },
  ];
  write('jobs.yaml', JSON.stringify({ jobs }));
  const runIt = (...flags) => run('run', 'jobs.yaml', '--no-report', ...flags);
  expectRefusal(await runIt('--attach'), 'holds no run');
  expect(await runIt('--detach', '--cpus', '1')).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('gridlark run jobs.yaml --attach'),
    stderr: expect.stringContaining('so one was started'),
  });
  await firstLine(path('ran'));
  expectRefusal(await runIt(), 'still has 2 jobs in your broker', 1);

  await ok('stop');
  expectRefusal(await runIt(), 'still has 2 jobs with the broker', 1);
  expectRefusal(await runIt('--attach'), 'gridlark serve --detach');
  expectRefusal(await runIt('--detach', '--out', 'other'), 'stopped with 2 unfinished jobs');

  await ok('serve', '--detach', '--cpus', '1');
  write('go');
  rmSync(path('jobs.yaml'));
  const attached = await runIt('--attach');
  expect(attached).toMatchObject({ status: 1, stdout: expect.stringContaining('1 failed') });
  const results = () =>
    ['jobs.csv', 'summary.json'].map((name) => lines(path('gridlark-runs/jobs.yaml', name)));
  const first = results();

  await ok('stop');
  rmSync(path('gridlark-runs/jobs.yaml/jobs.csv'));
  const later = await run('run', 'jobs.yaml', '--attach');
  expect(later).toMatchObject({ status: 1, stdout: expect.stringContaining(attached.stdout) });
  expect(results()).toEqual(first);
  expect(existsSync(path('gridlark-runs/jobs.yaml/report.html'))).toBe(true);
  expect([lines(path('ran')), existsSync(join(home, 'address.json'))]).toEqual([['a', 'b'], false]);
});

test('Ctrl-C leaves an attached pipeline running, and --cancel ends it', slow, async () => {
  const { serve, run, ok, json, start, write, path } = user();
  const broker = await serve('--log-level', 'debug');
  write('jobs.txt', `echo $$ >> pid; ${until('go')}`);
  const both = await Promise.all([1, 2].map(() => run('run', 'jobs.txt', '--detach')));
  expect(both.map(({ status }) => status).sort()).toEqual([0, 1]);
  const pid = await firstLine(path('pid'));

  const view = start(['run', 'jobs.txt', '--attach']);
  await expect.poll(() => broker.output.stderr).toContain('/risks');
  expect(await view.kill('SIGINT')).toMatchObject({
    status: 130,
    stderr: expect.stringContaining('the jobs carry on'),
  });
  expect(await json('jobs')).toMatchObject([{ state: 'running' }]);
  expect(await ok('run', 'jobs.txt', '--cancel')).toContain('Cancelled 1 job');
  expect(isAlive(pid)).toBe(false);
});

test('a run that had its own broker can be attached once it has ended', slow, async () => {
  const { run, ok, start, write, path } = user();
  write('jobs.txt', `echo ran >> ran; ${until('go')}`);
  const running = start(['run', 'jobs.txt', '--no-report']);
  await firstLine(path('ran'));
  expectRefusal(await run('run', 'jobs.txt', '--attach'), 'was not detached', 1);
  write('go');
  const { stdout } = await running.done;
  expect(await ok('run', 'jobs.txt', '--no-report', '--attach')).toBe(stdout);
  expectRefusal(await run('run', 'jobs.txt', '--resume', '--detach'), 'a broker of its own');
});

test('only the owner stops a detached broker, and its jobs run on', slow, async () => {
  const { run, ok, json, start, submit, path, home } = absentUser();
  expectRefusal(await run('serve', '--detach', '--grid', 'absent.yaml'), 'absent.yaml');
  const started = await ok('serve', '--detach');
  expect(started).toContain(join(home, 'broker.log'));
  const [url, pid] = [/http:\S+/.exec(started)[0], /process (\d+)/.exec(started)[1]];
  expectRefusal(await run('serve', '--detach'), 'already running', 1);
  await submit(`echo $$ > pid; ${until('go')}`);
  const job = await firstLine(path('pid'));

  const { token } = await json('member', 'add', 'ada');
  const asMember = start(['stop'], { GRIDLARK_URL: url, GRIDLARK_TOKEN: token });
  expectRefusal(await asMember.done, 'owner', 1);
  expect(await ok('stop')).toContain('Running jobs carry on');
  expect(existsSync(join(home, 'address.json'))).toBe(false);
  await expect.poll(() => isAlive(pid)).toBe(false);
  expect(isAlive(job)).toBe(true);
});

test("stop leaves alone a process that has a dead broker's id", async () => {
  const { serve, run, home } = user();
  await (await serve()).kill();
  const other = spawn('cat');
  onTestFinished(() => void other.kill());
  const path = join(home, 'address.json');
  const address = JSON.parse(readFileSync(path, 'utf8'));
  writeFileSync(path, JSON.stringify({ ...address, pid: other.pid }));
  expectRefusal(await run('stop'), 'no broker is running', 0);
  expect(isAlive(other.pid)).toBe(true);
});

test('a unit quotes each setting as systemd reads it', () => {
  const odd = '/a b/100%/$x/"\\';
  const unit = unitOf({
    command: ['/my $node', odd, ';', 'a\nb'],
    directory: odd,
    variables: { A: odd },
  });
  expect(unit.split('\n').slice(4, 7)).toEqual([
    String.raw`ExecStart="/my $node" "/a b/100%%/$$x/\"\\" ";" "a\u000ab"`,
    String.raw`WorkingDirectory=-/a b/100%%/$x/"\/`,
    String.raw`Environment="A=/a b/100%%/$x/\"\\"`,
  ]);
});

test('systemd writes the unit, and replaces none unasked', slow, async () => {
  const { start, write, path, home } = user();
  mkdirSync(path('my 5%'));
  write('my 5%/grid.yaml', 'sites: [{ name: s, pools: [{ name: p, cpus: 1 }] }]');
  const systemd = (...flags) =>
    start(['systemd', ...flags], { XDG_CONFIG_HOME: path('config') }).done;
  expectRefusal(await systemd('--grid', 'absent.yaml'), 'absent.yaml');
  expect((await systemd('--grid', 'my 5%/grid.yaml')).stdout).toContain('enable --now gridlark');
  expectRefusal(await systemd('--port', '7070'), '--force', 1);
  const unit = readFileSync(path('config/systemd/user/gridlark.service'), 'utf8');
  expect(unit).toContain(` serve --grid "${path('my 5%%/grid.yaml')}"\n`);
  expect(unit).toContain(`GRIDLARK_HOME=${home}`);
});
