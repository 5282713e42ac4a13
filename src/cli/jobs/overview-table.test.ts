import { expect, test } from 'vitest';
import { fakeWorld } from '../../../test/support/fake-world.ts';
import { overviewTable } from './overview-table.ts';

test('a narrow terminal shortens names, and keeps the time at which an array will end', async () => {
  const service = fakeWorld().boot();
  const name = 'a-name-that-is-thirty-two-letters';
  await service.submit({ command: ['x'], name, array: '1-30', limitSeconds: 60 });
  const { jobs } = await service.summaries({});
  expect(overviewTable(jobs, Infinity)[1]).toContain(name);
  const [header, row] = overviewTable(jobs, 79);
  expect(header).toMatch(/EXPECTED FINISH$/);
  expect(row).toMatch(/^1 +a-name-th.*….* 0\/30 completed/);
  expect(row.length).toBeLessThan(80);
});
