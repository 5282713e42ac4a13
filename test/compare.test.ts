import { existsSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import { expectRefusal, user } from './support/cli.ts';
import { lines } from './support/processes.ts';

const INPUT = [resolve('examples/replay/week.csv'), '--grid', resolve('examples/replay/grid.yaml')];
const MINE = resolve('examples/smallest-first.js');

test('compare ranks policies, with intervals for those that draw at random, and agrees with simulate', async () => {
  const { ok, json, path } = user();
  const table = await ok(
    'compare',
    ...INPUT,
    '--policies',
    `random,edf,${MINE}`,
    '--seeds',
    '3',
    '--set',
    'patience=2',
    '--out',
    'out',
  );
  expect(table).toMatch(/\d +random +[\d.]+ ± /);

  const { rankedBy, policies } = JSON.parse(readFileSync(path('out/summary.json'), 'utf8'));
  const byName = Object.fromEntries(policies.map((standing) => [standing.policy, standing]));
  const missed = policies.map(({ measures }) => measures.missed.mean);
  expect([rankedBy, missed]).toEqual(['missed', missed.toSorted((a, b) => a - b)]);
  expect(byName.edf.measures.missed.margin).toBeNull();
  expect(byName.random.runs[2]).toEqual(
    await json('simulate', ...INPUT, '--policy', 'random', '--seed', '3'),
  );
  expect(byName['smallest-first'].runs).toEqual([
    await json('simulate', ...INPUT, '--policy', MINE, '--set', 'patience=2'),
  ]);
  expect(lines(path('out/edf/jobs.csv'))).toHaveLength(401);
});

test(
  'a wrong policy, module or setting is refused before any replay',
  { tags: 'slow' },
  async () => {
    const { run, write, path } = user();
    const compare = (...flags) => run('compare', ...INPUT, '--out', 'out', ...flags);
    write('broken.mjs', 'export default {');
    write('empty.mjs', 'export default { create: () => ({}) }');
    expectRefusal(await compare('--policies', 'easy,cukoo'), 'did you mean "cuckoo"?');
    expectRefusal(await compare('--policies', './absent.js'), './absent.js: no such file');
    expectRefusal(
      await compare('--policies', 'broken.mjs'),
      'broken.mjs: the module does not load',
    );
    expectRefusal(await compare('--policies', 'empty.mjs'), 'with a decide function');
    expectRefusal(
      await compare('--policies', 'easy', '--set', 'alpha=1'),
      'has a parameter "alpha"',
    );
    expectRefusal(
      await compare('--policies', 'aco', '--set', 'persistence=2'),
      '--set persistence: it must be from 0 to 1',
    );
    expect(existsSync(path('out'))).toBe(false);
  },
);
