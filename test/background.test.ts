import { mkdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import * as library from '../dist/index.js';
import { liveGrid } from '../src/cli/flags/live-grid.ts';
import { parseGrid } from '../src/formats/grid-file.ts';
import { formatGrid } from '../src/formats/grid-writer.ts';
import { whatIf } from '../src/wiring/what-if.ts';
import { job, outcomes } from './support/builders.ts';
import { expectRefusal, user } from './support/cli.ts';

const gridText = (site) => `sites:\n  - { name: campus, ${site} }\n`;

/** A cluster of four CPUs that is full for 100 s, and a job of ours that comes after 10 s. */
function lab() {
  const me = user();
  mkdirSync(me.path('grid'));
  me.write('grid/others.swf', '; MaxProcs: 4\n1 0 0 100 4 -1 -1 4 100\n2 5 0 9 8 -1 -1 8 9\n');
  me.write('grid/grid.yaml', gridText('kind: slurm, background: others.swf'));
  me.write('ours.csv', 'id,submit,runtime,limit\nmine,10,20,30\n');
  return { ...me, replay: ['ours.csv', '--grid', 'grid/grid.yaml'] };
}

test('the command and the library replay a background, and say where it falls short', async () => {
  const { run, path, replay } = lab();
  const { stdout, stderr } = await run('simulate', ...replay, '--out', 'out');
  const read = (name) => readFileSync(path('out', name), 'utf8');
  expect(stdout).toMatch(/Mean wait +1m 30s[^]*your jobs alone[^]*campus +1 +81\.8%/);
  expect(stderr).not.toContain('states no size');
  expect(stderr).toContain('campus leaves out 1 job (fits no pool (size))');
  expect(stderr).toContain('campus submits its last job 1m 55s before yours end');
  expect(read('jobs.csv').trim().split('\n').slice(1)).toEqual([
    expect.stringMatching(/^mine,completed,campus,machine,10,100,120,/),
  ]);
  expect(read('report.html')).toMatch(/count yours alone[^]*before yours end/);
  const { summary } = library.simulate(library.readWorkload(path('ours.csv')), {
    grid: library.readGrid(path('grid/grid.yaml')),
  });
  expect(JSON.parse(read('summary.json'))).toEqual(summary);
});

test('compare gives each policy the background, and warns once', { tags: 'slow' }, async () => {
  const { run, path, replay } = lab();
  const { stderr } = await run('compare', ...replay, '--policies', 'auto,mct', '--out', 'out');
  expect(stderr.match(/before yours end/g)).toHaveLength(1);
  for (const policy of ['auto', 'mct'])
    expect(JSON.parse(readFileSync(path('out', policy, 'summary.json'), 'utf8')).meanWait).toBe(90);
});

test('an assumed size, and a log that begins late, are said', async () => {
  const { run, write, replay } = lab();
  write('grid/others.swf', 'submit,runtime,cpus\n70,100,3\n');
  const { stderr } = await run('simulate', ...replay);
  expect(stderr).toContain('gets 3 CPUs, by its widest job');
  expect(stderr).toMatch(/campus begins 1m.* after your jobs do/);
});

test.each([
  ['kind: slurm, background: absent.swf', /background of campus: .*absent\.swf: no such file/],
  ['kind: slurm, background: .', /background of campus: .*this is a directory/],
  ['kind: slurm, background: grid.yaml', /background of campus: .*neither SWF nor CSV/],
  ['kind: slurm, background: empty.csv', /background of campus: .*there is no job/],
  ['kind: ssh, background: others.swf', /background: a site of kind ssh .* it is for kind slurm/],
  ['background: others.swf', /background: a site of kind local .* it is for kind slurm/],
  ['kind: slurm', /campus lists no pools.*"background"/],
])('a site with "%s" is refused', async (site, message) => {
  const { run, write, replay } = lab();
  write('grid/empty.csv', 'runtime\n0\n');
  write('grid/grid.yaml', gridText(site));
  const result = await run('simulate', ...replay);
  expectRefusal(result, 'grid.yaml');
  expect(result.stderr).toMatch(message);
});

test('a live broker does not read a background, even to replay its past', async () => {
  const { write, path } = user();
  write('grid.yaml', gridText('kind: slurm, background: absent, pools: [{ name: p, cpus: 1 }]'));
  const live = liveGrid({ grid: path('grid.yaml') });
  const past = [{ job: job('a'), result: outcomes('easy', undefined, [job('a')]).a }];
  const { replayed } = await whatIf(past, live, {}, {});
  expect(replayed).toMatchObject({ completed: 1, meanWait: 0 });
});

test('a grid is written with its background', () => {
  const grid = parseGrid(gridText('kind: slurm, background: others.swf'), '/logs');
  expect(grid.sites[0].background).toBe('/logs/others.swf');
  expect(parseGrid(formatGrid(grid, []))).toEqual(grid);
});
