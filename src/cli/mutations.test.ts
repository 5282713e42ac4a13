// @module-tag slow
/** The files that programs write for Gridlark, its own included. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { fixture } from '../../test/support/fixtures.ts';
import {
  expectResultOrClearError,
  forEachMutant,
  mutatedJson,
} from '../../test/support/mutants.ts';
import { scratch } from '../../test/support/scratch.ts';
import { readExperience } from '../formats/experience-file.ts';
import { readJournal } from './run/journal.ts';
import { workOfJobscript } from './snakemake/jobscript.ts';

const resources = {
  mem_mb: 1000,
  runtime: 10,
  gpu: 1,
  budget: '2.5',
  deadline: '3h',
  site: '<TBD>',
};

const READERS = {
  'run.json': [
    JSON.parse(fixture('run-1.json')['out/run.json']),
    (text, directory) => (writeFileSync(join(directory, 'run.json'), text), readJournal(directory)),
  ],
  'file of experience': [
    fixture('experience-1-auto.json'),
    (text, directory) => (
      writeFileSync(join(directory, 'e'), text),
      readExperience(join(directory, 'e'))
    ),
  ],
  'Snakemake jobscript': [
    { type: 'single', rule: 'align', threads: 4, resources },
    (text) => workOfJobscript(`#!/bin/sh\n# properties = ${text}\nsnakemake\n`),
  ],
};

test.for(Object.keys(READERS))('any %s gives a result with no NaN, or a clear error', (name) => {
  const [sample, read] = READERS[name];
  const directory = scratch();
  expect(read(JSON.stringify(sample), directory)).toBeDefined();
  return forEachMutant(mutatedJson(sample), 400, (text) =>
    expectResultOrClearError(() => read(text, directory)),
  );
});
