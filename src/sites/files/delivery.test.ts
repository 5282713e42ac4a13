// @module-tag slow
import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { statfs } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { forged } from '../../../test/support/archives.ts';
import { smallDisk } from '../../../test/support/site-disks.ts';
import { deliver } from './delivery.ts';
import { unpackOutputs } from './unpack.ts';

vi.mock('node:fs/promises', async (original) => {
  const real = await original();
  return { ...real, statfs: vi.fn(real.statfs) };
});

test('outputs are not fetched again while there is plainly no room for them', async (context) => {
  const directory = smallDisk(context, '1m');
  writeFileSync(join(directory, 'filler'), Buffer.alloc(600_000));
  const report = { how: 'exited', exitCode: 0 };
  const bring = vi.fn(async () => {
    await unpackOutputs([forged({ path: 'out', text: 'x'.repeat(600_000) })], directory, ['out']);
    return report;
  });
  const { signal } = new AbortController();
  const onWait = vi.fn();
  const delivered = deliver({ report, bring, onWait, stopped: signal, abandoned: signal });
  await expect.poll(() => statfs.mock.calls.length).toBeGreaterThan(2);
  expect([bring.mock.calls.length, readdirSync(directory)]).toEqual([1, ['filler']]);
  rmSync(join(directory, 'filler'));
  expect(await delivered).toBe(report);
  expect([onWait.mock.calls.length, readdirSync(directory)]).toEqual([1, ['out']]);
});
