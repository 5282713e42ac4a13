import { expect, onTestFinished, test, vi } from 'vitest';
import { printWaits } from '../src/cli/submit/wait-table.ts';
import { brokerWithPartner, BUSY_QUEUE } from './support/partner-waits.ts';

test('the table of waits is followed by flags that can be typed', () => {
  const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  const unknown = { ...BUSY_QUEUE, site: 'south', jobsLearnt: 12, guessing: true, sooner: [] };
  printWaits([BUSY_QUEUE, unknown], false);
  expect(write.mock.calls.join('').split('\n')).toEqual([
    '',
    'QUEUE        USUAL WAIT  95% WITHIN  BASED ON',
    'north/batch  2h 10m      19h         8,412 jobs',
    'south/batch  2h 10m      19h         a guess: only 12 jobs seen',
    'At north/batch, with --time 1h30m it would usually wait 4m.',
    'At north/batch, with --cpus 1 it would usually wait 20s.',
    '',
  ]);
});

test("a quote lists a partner's wait, whether or not it is refused", { tags: 'slow' }, async () => {
  const { ok, run, json } = await brokerWithPartner();
  const table = /\n\nQUEUE .*\nfar\/lab\/main +\d.* a guess: no jobs seen yet\n/;
  const granted = await ok('quote', '--time', '1h');
  expect(granted).toMatch(table);
  expect(granted).not.toContain('first task');
  const refused = await run('quote', '--array', '1-3', '--time', '2h', '--deadline', '1h');
  expect([refused.status, refused.stdout]).toEqual([3, expect.stringMatching(table)]);
  expect(refused.stdout).toContain("the array's first task");
  expect((await json('quote')).waits).toMatchObject([{ site: 'far', guessing: true }]);
  expect(await ok('quote', '--site', 'own')).not.toContain('QUEUE');
});
