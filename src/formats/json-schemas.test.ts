import { readFileSync } from 'node:fs';
import Ajv from 'ajv';
import { format, resolveConfig } from 'prettier';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { z } from 'zod';
import { gridFile } from './grid-file.ts';
import { jobFile } from './job-file.ts';

const SCALAR = { type: ['string', 'number', 'boolean'] };

/** Our reader sees every scalar as text, and takes one item for a list. An editor must allow the same. */
function jsonSchemaOf(schema, title) {
  const widen = (node) => {
    if (node?.type === 'string' && !node.enum) return SCALAR;
    if (node?.type === 'array' && node.items === SCALAR) return { anyOf: [SCALAR, node] };
    if (node?.properties?.here) return { anyOf: [SCALAR, node] };
    if (node?.type === 'array' && node.items?.anyOf) return { anyOf: [SCALAR, node] };
    return node;
  };
  const exact = JSON.stringify(z.toJSONSchema(schema, { io: 'input', target: 'draft-7' }));
  return {
    title,
    ...JSON.parse(exact, (key, node) => (key === 'propertyNames' ? undefined : widen(node))),
  };
}

const validator = (name) =>
  new Ajv({ allowUnionTypes: true }).compile(
    JSON.parse(readFileSync(`schemas/${name}.json`, 'utf8')),
  );

// `npx vitest run json-schemas --update` writes them.
test.for([
  ['grid', gridFile, 'A Gridlark grid file'],
  ['jobs', jobFile(0), 'A Gridlark job file'],
])('schemas/%s.json says what the reader says', async ([name, schema, title]) => {
  const filepath = `schemas/${name}.json`;
  const options = { ...(await resolveConfig(filepath)), filepath };
  const text = await format(JSON.stringify(jsonSchemaOf(schema, title)), options);
  await expect(text).toMatchFileSnapshot(`../../${filepath}`);
});

test('the schemas pass the examples, and catch a wrong or a missing key', () => {
  const [grid, jobs] = [validator('grid'), validator('jobs')];
  const yamlIn = (path) => parse(/```yaml\n(.*?)```/s.exec(readFileSync(path, 'utf8'))[1]);
  expect([
    grid(yamlIn('docs/sites.md')),
    grid(yamlIn('docs/grid-files.md')),
    jobs(yamlIn('README.md')),
  ]).toEqual([true, true, true]);
  expect(
    grid({ sites: [{ name: 'a', kind: 'ssh', shares: '/home', allow: 'ada' }] }),
    JSON.stringify(grid.errors),
  ).toBe(true);
  expect(grid({ sites: [{ name: 'a', pools: [{ name: 'b', cpu: 1 }] }] })).toBe(false);
  expect(grid({ sites: [{ name: 'a', kind: 'pbs' }] })).toBe(false);
  expect(jobs({ jobs: [{ name: 'a' }] })).toBe(false);
});
