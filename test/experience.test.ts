// @module-tag slow
import { existsSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import { formatExperience } from '../src/formats/experience-file.ts';
import { expectRefusal, user } from './support/cli.ts';

const WEEK = [resolve('examples/replay/week.csv'), '--grid', resolve('examples/replay/grid.yaml')];
const SLA = ['--policy', 'sla-learn'];

test('experience from a log goes into a broker, grows there, and comes out while it runs', async () => {
  const me = user();
  await me.ok('experience', 'train', ...WEEK, ...SLA, '--out', 'learnt.json');
  const { records } = await me.json('experience', 'show', 'learnt.json');
  await me.ok('experience', 'import', 'learnt.json');
  expect(await me.ok('experience', 'export', ...SLA)).toBe(
    readFileSync(me.path('learnt.json'), 'utf8'),
  );

  const broker = await me.serve(...SLA, '--set', 'minSlot=0s');
  const id = await me.submit('true');
  await me.ok('wait', id);
  expect(await me.ok('explain', id, '--verbose')).toMatch(
    /situation \w+ \(normal deadlines.*action: /,
  );
  expect(await me.ok('experience', 'show', ...SLA)).toMatch(/R squared 0\.\d+[^]*BEST ACTION/);
  const refusal = await me.run('experience', 'import', 'learnt.json');
  expect(refusal.status).not.toBe(0);
  expect(refusal.stderr).toMatch(/cannot import: .*running.*stop it first/);

  await broker.kill('SIGTERM');
  expect(await me.json('experience', 'show', ...SLA)).toMatchObject({ records: records + 1 });
});

test('a damaged or foreign file is refused, and changes nothing', async () => {
  const me = user();
  const good = formatExperience({ policy: 'aco', state: [['site/pool', 4]] });
  for (const [text, message] of [
    [good.slice(0, -9), 'not whole JSON'],
    [good.replace(',4]', ',5]'), 'damaged'],
    ['{"jobs":[]}', 'not a file of experience'],
    [formatExperience({ policy: 'sla-learn', state: {} }), 'not experience that sla-learn can use'],
    [formatExperience({ policy: 'easy', state: {} }), 'keeps no experience'],
  ]) {
    me.write('file.json', text);
    expectRefusal(await me.run('experience', 'import', 'file.json'), message);
  }
  expect(existsSync(me.home)).toBe(false);
});
