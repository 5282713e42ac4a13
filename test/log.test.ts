import { expect, test } from 'vitest';
import { user } from './support/cli.ts';

test('the log is quiet by default, and its lines have a time and a level', async () => {
  const { serve, ok, submit } = user();
  const broker = await serve();
  await ok('wait', await submit('true'));
  const { stderr } = await broker.kill('SIGTERM');
  expect(stderr).toMatch(/^gridlark: \d{4}-\S+Z INFO stopping; [^\n]+\n$/);
});

test("a job's text cannot split a line", async () => {
  const { serve, run } = user();
  const broker = await serve('--log-level', 'debug');
  await run('submit', '--wait', '--', 'no\nsuch');
  const { stderr } = await broker.kill('SIGTERM');
  expect(stderr).toContain('no\\nsuch');
  expect(stderr).toMatch(/^(gridlark: .*\n)+$/);
});

test('at level debug it tells of each attempt and request, and as JSON it has their fields', async () => {
  const { serve, run, submit } = user();
  const broker = await serve('--log-level', 'debug', '--log-format', 'json');
  await run('wait', await submit('exit 3'));
  const { stderr } = await broker.kill('SIGTERM');
  const lines = stderr
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(lines.filter(({ job }) => job === '1')).toMatchObject([
    { level: 'debug', attempt: 1, site: 'local', time: expect.stringMatching(/Z$/) },
    { outcome: 'failed', exitCode: 3, msg: 'attempt 1 of job 1 ended as failed: exit code 3' },
  ]);
  expect(lines).toContainEqual(expect.objectContaining({ method: 'POST', route: '/api/v1/jobs' }));
});
