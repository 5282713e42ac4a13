import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { expect, test } from 'vitest';
import { forEachMutant, mutatedJson } from '../../../test/support/mutants.ts';
import { scratch } from '../../../test/support/scratch.ts';
import { END_REPORT } from '../../../test/support/site-reports.ts';
import { receive } from './protocol.ts';
import { Spool } from './spool.ts';

const report = { how: 'exited', exitCode: 3, detail: 'why', startedMs: 1e12, endedMs: 2e12 };

test('a garbled record of an end gives a possible one', () => {
  const spool = new Spool(scratch());
  spool.writeReport('t', report);
  expect(spool.readReport('t')).toEqual(report);
  return forEachMutant(mutatedJson(report), 400, (text) => {
    writeFileSync(join(spool.directory, 't.end'), text);
    END_REPORT.parse(spool.readReport('t'));
  });
});

test('a garbled line to or from a keeper does not cost the next one', () => {
  const next = { type: 'running', tag: 'next' };
  return forEachMutant(mutatedJson({ type: 'ended', tag: 't', report }), 400, async (text) => {
    const line = new PassThrough();
    const heard = [];
    receive(line, (message) => heard.push(message));
    line.end(`${text}\n${JSON.stringify(next)}\n`);
    await new Promise(setImmediate);
    expect(heard.pop()).toEqual(next);
    for (const { type, report } of heard) if (type === 'ended') END_REPORT.parse(report);
  });
});
