/** What stops a `run` or a broker early, and that no finished work goes with it. */
import { mkdirSync, readFileSync, rmSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { FailedStarts } from '../src/cli/run/stop.ts';
import { expectRefusal, user } from './support/cli.ts';
import { partner } from './support/partner.ts';
import { firstLine, lines, until } from './support/processes.ts';

/** A user whose only site is a partner that sees none of their files. */
async function userWithPartner() {
  const [me, { reach }] = [user(), await partner()];
  const far = { name: 'far', kind: 'peer', reportEvery: '1s', shares: [], ...reach };
  me.write('grid.json', JSON.stringify({ sites: [far] }));
  return me;
}

test(
  'an interrupted run leaves outputs that wait for --resume to fetch',
  { tags: 'slow' },
  async () => {
    const { start, run, ok, write, path } = await userWithPartner();
    const job = { name: 'a', run: `echo ran >> ${path('ran')}; echo result > out`, output: 'out' };
    write(
      'jobs.yaml',
      JSON.stringify({ jobs: [job, { name: 'b', run: 'touch b', output: 'b', after: ['a'] }] }),
    );
    mkdirSync(path('out/in-the-way'), { recursive: true });
    const running = start(['run', 'jobs.yaml', '--grid', 'grid.json']);
    await expect.poll(() => running.output.stderr).toContain('job 1 has ended, but');
    expect(await running.kill('SIGINT')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('which --resume fetches'),
    });

    rmSync(path('out'), { recursive: true });
    expectRefusal(await run('run', 'jobs.yaml', '--resume'), 'jobs are still at far');
    await ok('run', 'jobs.yaml', '--grid', 'grid.json', '--resume');
    expect([lines(path('ran')), readFileSync(path('out'), 'utf8')]).toEqual([['ran'], 'result\n']);
  },
);

test(
  'a broker that is started without its grid file gives up no job',
  { tags: 'slow' },
  async () => {
    const { serve, submit, run, ok, write, path } = await userWithPartner();
    const broker = await serve('--grid', 'grid.json');
    const id = await submit(
      `echo ran >> ${path('ran')}; ${until(path('go'))}; touch out`,
      '--output',
      'out',
    );
    await firstLine(path('ran'));
    await broker.kill('SIGTERM');
    write('go');
    expectRefusal(await run('serve'), 'jobs are still at far');
    await serve('--grid', 'grid.json');
    await ok('wait', id);
    expect(lines(path('ran'))).toEqual(['ran']);
  },
);

test('a run gives up once it has done nothing but fail to start jobs for a while', async () => {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => vi.useRealTimers());
  const failedStarts = new FailedStarts();
  const job = (id, state, more) => ({
    id,
    state,
    site: null,
    reason: null,
    finishedAt: null,
    ...more,
  });
  const failsAfter = async (seconds, ...others) => {
    vi.advanceTimersByTime(seconds * 1000);
    failedStarts.update([...others, job('1', 'queued', { reason: 'no such module' })]);
    return Promise.race([failedStarts.givenUp, Promise.resolve('goes on')]);
  };
  expect(await failsAfter(0)).toBe('goes on');
  expect(await failsAfter(600, job('2', 'running', { site: 'other' }))).toBe('goes on');
  expect(await failsAfter(600, job('2', 'completed', { finishedAt: 'now' }))).toBe('goes on');
  expect(await failsAfter(30)).toBe('no such module');
});
