import { describe, expect, test } from 'vitest';
import { expectRefusal, user } from './support/cli.ts';

const UNTIL_GO = 'until [ -e go ] || [ ! -d "$PWD" ]; do sleep 0.1; done';

describe('what a user sees', { tags: 'slow' }, () => {
  test('a terminal gets a line for an array, and a pipe a row for each task', async () => {
    const me = user();
    await me.serve('--cpus', '1');
    await me.submit(UNTIL_GO, '--array', '1-3', '--time', '1h', '--name', 'fit');
    await me.submit('true', '--name', 'plot');
    const { stdout } = await me.startInTerminal(['jobs']).done;
    expect(stdout.trimEnd().split('\r\n')).toEqual([
      expect.stringMatching(/^ID +NAME +STATE +PROGRESS .* EXPECTED FINISH$/),
      expect.stringMatching(/^1 +fit +running +0\/3 completed, 1 running +local .*\d\d:\d\d/),
      expect.stringMatching(/^2 +plot +queued +starts /),
    ]);
    const piped = await me.ok('jobs', '--name', 'f*', '--state', 'queued');
    expect(piped.match(/^\S+/gm)).toEqual(['ID', '1.2', '1.3']);
    const listed = await me.json('jobs', '2', '1.1', '--id', '01');
    expect(listed.map(({ id }) => id)).toEqual(['1.1', '1.2', '1.3', '2']);
    expectRefusal(await me.run('jobs', '1', '9'), 'there is no job 9');

    const plain = await me.ok('explain', '2');
    expect(plain).toMatch(/^Job 2 \(queued\): it cannot start in local\/\S+ yet \(.* room [^;]*\n/);
    expect(plain).not.toContain('the order is');
    expect(await me.ok('explain', '2', '--verbose')).toContain('the order is');
    me.write('go');
    await me.ok('wait', '--all');
  });

  test('a watch follows the jobs across a restart of the broker', async () => {
    const me = user();
    expectRefusal(await me.run('jobs', '--watch'), 'no broker is running');
    const broker = await me.serve('--cpus', '1');
    await me.submit('true', '--name', 'first');
    const watches = [me.startInTerminal(['jobs', '--watch']), me.start(['jobs', '--watch'])];
    async function allShow(pattern) {
      for (const { output } of watches)
        await expect.poll(() => output.stdout + output.stderr).toMatch(pattern);
    }
    await allShow(/first +completed|completed .* first/);
    await broker.kill();
    await allShow(/the broker has gone/);
    await me.serve('--cpus', '1');
    await me.submit('true', '--name', 'second');
    await allShow(/second +completed|completed .* second/);
    watches[0].type('\x03');
    await watches[0].done;
  });

  test('doctor checks ./grid.yaml, and run says that it does not use it', async () => {
    const me = user();
    expect((await me.run('doctor')).stderr).toContain('checked only this machine');
    me.write('grid.yaml', 'sites: [{ name: bench, pools: [{ name: p, cpus: 1 }] }]');
    expect(await me.run('doctor')).toMatchObject({
      stdout: expect.stringMatching(/\nbench +ok/),
      stderr: 'gridlark: checked ./grid.yaml\n',
    });
    me.write('jobs.txt', 'true');
    const { stdout, stderr } = await me.run('run', 'jobs.txt');
    expect(stderr).toContain('./grid.yaml is not read');
    expect(stdout).not.toContain('Cost');
  });
});
