// @module-tag slow
import { expect, test } from 'vitest';
import {
  expectResultOrClearError,
  forEachMutant,
  mutatedText,
} from '../../test/support/mutants.ts';
import { parseArray } from '../model/array.ts';
import { parseDeadline } from '../model/deadline.ts';
import { parseDuration, parseSize } from '../model/units.ts';
import { BUILT_IN_MODELS } from '../policies/fuzzy/models.ts';
import { formatFis, parseFis } from './fis.ts';
import { parseInputRows } from './fis/inputs.ts';
import { parseGrid } from './grid-file.ts';
import { parseJobFile } from './job-file.ts';
import { parseJobLines } from './job-lines.ts';
import { parseMatrix } from './matrix.ts';
import { parseBatchScript } from './sbatch/script.ts';
import { parseWorkload } from './workload.ts';

const READERS = {
  'workload CSV': [
    parseWorkload,
    'id,submit,runtime,limit,cpus,memory,deadline,after,name\na,0,1:30:00,2h,2,4G,3h,,"x, y"\nb,5.5,90m,,1,,,a,z\n',
  ],
  'spreadsheet CSV': [
    parseWorkload,
    'Jobs\n\nSubmit;Runtime;Budget\n31.01.2024 17:00;1.500,5;2,5\n01.02.2024 08:00;60;\n',
  ],
  SWF: [
    parseWorkload,
    '; MaxProcs: 64 (32, 32)\n1 0 5 100 4 -1 -1 4 200 -1 1 7 1 1 1 1 -1 -1\n2 9 0 50 2 -1 -1 -1 -1 -1 1 ada 1 1 1 2 -1 -1\n',
  ],
  sacct: [
    parseWorkload,
    'JobID|JobName|Partition|Submit|Start|Elapsed|Timelimit|NCPUS|NNodes|ReqMem|AllocTRES|State\n' +
      '7_1|a|b|gpu|2024-01-31T17:00:00|2024-01-31T17:05:00|1-02:00:00|UNLIMITED|4|1|2Gc|cpu=4,gres/gpu=1|CANCELLED by 5\n' +
      '7_1.batch|batch||1706720400|Unknown|00:10||4|1|||COMPLETED\n',
  ],
  grid: [
    parseGrid,
    'sites:\n  - name: lab\n    price: 0.02\n    allow: [ada, "@physics"]\n    pools: [&p { name: ws, count: 2, cpus: 16, memory: 64G, node: { cpus: 8 } }]\n  - { name: far, kind: slurm, ssh: host, shares: [/home], pools: [*p] }\n  - { name: p, kind: peer, url: "https://example.org", tokenFile: t }\n',
  ],
  'job file': [
    (text) => parseJobFile(text, 0),
    'jobs:\n  - { name: a, run: ./a.sh, time: 10m }\n  - { name: b, run: b $X, array: 1-9%2, after: [a], memory: 4G, deadline: 3h }\n',
  ],
  'list of commands': [parseJobLines, '# a comment\n./a.sh 1\n\n  echo "b" \\\\\n'],
  'batch script': [
    parseBatchScript,
    '#!/bin/bash\n#SBATCH -J "a b" --time=1-02:00 -c4 -N 2\n#SBATCH --mem-per-cpu=2G --gres=gpu:a100:2 -a 1-9:2%3 -d afterok:1_2\nsrun x\n',
  ],
  matrix: [parseMatrix, '3 2 0\n1.5 2\n3 4e1\n5 6\n'],
  'fuzzy system': [parseFis, formatFis(BUILT_IN_MODELS.get('monotone'))],
  'fuzzy inputs': [(text) => parseInputRows(text, ['a', 'b']), 'a b\n0.5 1\n2 -3\n'],
  array: [parseArray, '1-100:3,200%10'],
  deadline: [(text) => parseDeadline(text, 0), '2030-01-31T17:00:00+01:00'],
  duration: [parseDuration, '1d 2h30m'],
  'clock duration': [parseDuration, '1 day, 12:00:00'],
  'Slurm duration': [parseDuration, '1-12:30:15'],
  'time of day': [(text) => parseDeadline(text, 0), '17:00'],
  'relative deadline': [(text) => parseDeadline(text, 0), '3h'],
  size: [parseSize, '1.5GiB'],
};

test.for(Object.keys(READERS))('any %s gives a result with no NaN, or a clear error', (name) => {
  const [parse, sample] = READERS[name];
  expect(parse(sample)).toBeDefined();
  return forEachMutant(mutatedText(sample), 1000, (text) =>
    expectResultOrClearError(() => parse(text)),
  );
});
