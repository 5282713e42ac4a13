import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { user } from './support/cli.ts';
import { firstLine, isAlive, lines, until } from './support/processes.ts';

function userWith(...notify) {
  const me = user();
  const sites = [{ name: 'here', pools: [{ name: 'cpu', cpus: 2 }] }];
  me.write('grid.json', JSON.stringify({ sites, notify }));
  return me;
}

/** It answers with `hook.status`, or never if that is unset. */
async function webhook(status) {
  const server = createServer(async (request, answer) => {
    const { status } = hook;
    hook.bodies.push(await json(request));
    if (status) answer.writeHead(status).end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const hook = { status, bodies: [], url: `http://127.0.0.1:${server.address().port}/SECRET` };
  return hook;
}

test('a run with its own broker sends one notice, in which names stay text', async () => {
  const hook = await webhook(200);
  const command = 'cat >> notices; printf %s "$GRIDLARK_NOTICE_NAME" > name';
  const { run, write, path } = userWith({ command }, { webhook: hook.url });
  const name = '$(touch oops) <!here> @all';
  write('jobs.yaml', JSON.stringify({ jobs: [{ name, run: 'exit 3', array: '1-2' }] }));
  expect((await run('run', 'jobs.yaml', '--grid', 'grid.json', '--no-report')).status).toBe(1);
  const notices = lines(path('notices')).map((line) => JSON.parse(line));
  expect(notices).toMatchObject([{ kind: 'pipeline', name, counts: { failed: 2 } }]);
  expect([lines(path('name')), existsSync(path('oops'))]).toEqual([[name], false]);
  const text = expect.stringContaining('&lt;!here&gt; @\u200ball');
  expect(hook.bodies).toEqual([{ ...notices[0], text }]);
});

test('a killed broker loses no notice, nor the end that it missed', { tags: 'slow' }, async () => {
  const hook = await webhook();
  const { serve, submit, write, path } = userWith({ webhook: hook.url, timeout: '1h' });
  const broker = await serve('--grid', 'grid.json');
  await submit(`echo $$ > pid; ${until('go')}`);
  await submit('true');
  const pid = await firstLine(path('pid'));
  await expect.poll(() => hook.bodies).toHaveLength(1);
  await broker.kill();
  write('go');
  await expect.poll(() => isAlive(pid)).toBe(false);
  hook.status = 204;
  await serve('--grid', 'grid.json');
  await expect.poll(() => hook.bodies.map(({ job }) => job)).toEqual(['2', '2', '1']);
  expect(hook.bodies[1]).toEqual(hook.bodies[0]);
});

test('notify tries every receiver, and names no URL', { tags: 'slow' }, async () => {
  const [refuses, hangs] = [await webhook(500), await webhook()];
  const { run, path } = userWith(
    { command: 'true', name: 'quiet' },
    { command: 'exit 4' },
    { command: `(${until('never')}) & echo $! > pid; wait`, timeout: '1s' },
    { webhook: refuses.url },
    { webhook: hangs.url, timeout: '1s' },
    { webhook: refuses.url.replace('http:', 'https:') },
  );
  const { status, stdout, stderr } = await run('notify', '--grid', 'grid.json');
  expect([status, stdout]).toEqual([1, 'Sent to command "quiet".\n']);
  expect(stderr.trim().split('\n').sort()).toEqual(
    [/2 .*exit code 4/, /3 .*over 1s/, /4 .*status 500/, /5 .*over 1s/, /6 .*request failed/].map(
      (pattern) => expect.stringMatching(pattern),
    ),
  );
  expect(stderr).not.toMatch(/SECRET|127\.0\.0\.1/);
  await expect.poll(() => lines(path('pid')).filter(isAlive)).toEqual([]);
});
