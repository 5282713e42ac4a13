import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { job, outcomes } from '../../../test/support/builders.ts';
import { scratch } from '../../../test/support/scratch.ts';
import { formatFis } from '../../formats/fis.ts';
import { createPolicy, Engine } from '../../index.ts';
import { policyFactory } from '../../create-policy.ts';
import { inferenceOf } from '../../methods/fuzzy/inference.ts';
import { BUILT_IN_MODELS } from './models.ts';

const MONOTONE = BUILT_IN_MODELS.get('monotone');

/** Sites by name, each with one-CPU pools of these speeds. */
const gridWith = (sites) => ({
  sites: Object.entries(sites).map(([name, speeds]) => ({
    name,
    pools: speeds.map((speed, index) => ({ name: `${name}${index + 1}`, cpus: 1, speed })),
  })),
});

function placements(sites, count, settings = {}, terms = {}) {
  const jobs = Array.from({ length: count }, (_, id) => job(`j${id}`, { run: 6000, ...terms }));
  return Object.values(outcomes('fuzzy', gridWith(sites), jobs, { settings })).map((it) => it.pool);
}

function saved(model) {
  const path = join(scratch(), 'rules.fis');
  writeFileSync(path, formatFis(model));
  return path;
}

test('the monotone rules never prefer a slower or a busier site', () => {
  const infer = inferenceOf(MONOTONE);
  for (const priority of [0, 0.5, 1]) {
    const rating = (speed, backlog) => infer([speed, backlog, priority])[0];
    for (const other of [0, 0.5, 1]) {
      for (const level of [0, 0.5]) {
        expect(rating(level + 0.5, other)).toBeGreaterThanOrEqual(rating(level, other));
        expect(rating(other, level + 0.5)).toBeLessThanOrEqual(rating(other, level));
      }
    }
  }
});

test('a job goes to the faster site until its backlog tells, whatever the unit of speed', () => {
  expect(placements({ slow: [1], fast: [2] }, 3)).toEqual(['fast1', 'slow1', 'fast1']);
  expect(placements({ slow: [1000], fast: [2000] }, 3)).toEqual(['fast1', 'slow1', 'fast1']);
});

test('a job of high priority queues at a much faster site, where one of low priority gives way', () => {
  const sites = { slow: [1], fast: [4] };
  expect(placements(sites, 2, {}, { priority: 100 })).toEqual(['fast1', 'fast1']);
  expect(placements(sites, 2, {}, { priority: 0 })).toEqual(['fast1', 'slow1']);
});

test('the printed table prefers the slower site', () => {
  expect(placements({ slow: [1], fast: [2] }, 2, { model: 'printed' })).toEqual(['slow1', 'slow1']);
});

test("the paper's node rule queues on the fastest pool while another is idle", () => {
  expect(placements({ a: [2, 3] }, 2)).toEqual(['a2', 'a1']);
  expect(placements({ a: [2, 3] }, 2, { pool: 'fastest' })).toEqual(['a2', 'a2']);
});

test("explain gives the model's inputs, and each site's rating", () => {
  const engine = new Engine(gridWith({ slow: [1], fast: [10] }), createPolicy('fuzzy'));
  engine.onArrival({ id: 'a', submitMs: 0, cpus: 1 }, 0);
  engine.decide(0);
  const { reason, pools } = engine.explain('a', 0);
  expect(reason).toContain('speed 1.00, backlog 0.00, priority 0.50');
  expect(pools[0].score).toBeLessThan(0.6);
  expect(pools[1].score).toBeCloseTo(5 / 6, 4);
});

describe('a model from a file', () => {
  test('decides, on whatever scale it is written', () => {
    const printed = BUILT_IN_MODELS.get('printed');
    const inPercent = (input) => ({
      ...input,
      range: [0, 100],
      terms: input.terms.map((set) => ({ ...set, parameters: set.parameters.map((x) => 100 * x) })),
    });
    const model = saved({ ...printed, inputs: printed.inputs.map(inPercent) });
    const sites = { a: [1], b: [2], c: [3] };
    expect(placements(sites, 9, { model })).toEqual(placements(sites, 9, { model: 'printed' }));
    expect(placements(sites, 9, { model })).not.toEqual(placements(sites, 9));
  });

  test('leaves the choice to the earliest finish when no rule fires', () => {
    const model = saved({ ...MONOTONE, rules: [] });
    expect(placements({ slow: [2], fast: [3] }, 2, { model })).toEqual(['fast1', 'slow1']);
  });

  test('is read once by a factory', () => {
    const settings = { model: saved(MONOTONE) };
    const create = policyFactory('fuzzy', { settings });
    rmSync(settings.model);
    expect(create).not.toThrow();
    expect(() => createPolicy('fuzzy', { settings })).toThrow('rules.fis: no such file');
  });

  test('is refused with the wrong number of inputs', () => {
    const model = saved({ ...MONOTONE, inputs: MONOTONE.inputs.slice(1), rules: [] });
    expect(() => createPolicy('fuzzy', { settings: { model } })).toThrow(
      /--set model: .*rules.fis has 2 inputs and 1 output, but the policy needs 3 inputs/,
    );
  });
});
