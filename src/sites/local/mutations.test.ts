// @module-tag slow
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { expect, test } from 'vitest';
import { forEachMutant, mutatedJson } from '../../../test/support/mutants.ts';
import { scratch } from '../../../test/support/scratch.ts';
import { END_REPORT } from '../../../test/support/site-reports.ts';
import { NO_RECORD } from './end-report.ts';
import { receive } from './protocol.ts';
import { Spool } from './spool.ts';

const report = { how: 'exited', exitCode: 3, detail: 'why', startedMs: 1e12, endedMs: 2e12 };

test('a garbled record of an end gives a possible one', () => {
  const spool = new Spool(scratch());
  spool.writeReports('t', [report, null]);
  expect(spool.readReports('t')).toEqual([report, NO_RECORD]);
  return forEachMutant(mutatedJson(report), 400, (text) => {
    writeFileSync(join(spool.directory, 't.end'), text);
    for (const read of spool.readReports('t')) END_REPORT.parse(read);
  });
});

test('half a line costs only its own job', () => {
  const spool = new Spool(scratch());
  writeFileSync(join(spool.directory, 't.end'), `${JSON.stringify(report)}\n{"how":"exi`);
  expect(spool.readReports('t')).toEqual([report, NO_RECORD]);
});

test.for([
  { type: 'ended', tag: 't', report },
  { type: 'series', tag: 't', standing: [report, null] },
])('a garbled $type line from a keeper does not cost the next one', (message) => {
  const next = { type: 'running', tag: 'next' };
  return forEachMutant(mutatedJson(message), 400, async (text) => {
    const line = new PassThrough();
    const heard = [];
    receive(line, (each) => heard.push(each));
    line.end(`${text}\n${JSON.stringify(next)}\n`);
    await new Promise(setImmediate);
    expect(heard.pop()).toEqual(next);
    for (const { type, report, standing } of heard) {
      if (type === 'ended') END_REPORT.parse(report);
      if (type === 'series') END_REPORT.nullable().array().parse(standing);
    }
  });
});
