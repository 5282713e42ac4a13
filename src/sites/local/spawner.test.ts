import { existsSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { isAlive } from '../../../test/support/processes.ts';
import { scratch } from '../../../test/support/scratch.ts';
import { ODD } from '../../../test/support/site-conformance.ts';
import { Spawner } from './spawner.ts';

function open(perl) {
  const spawner = new Spawner(perl);
  const directory = scratch();
  const [stdoutPath, stderrPath] = [join(directory, 'out'), join(directory, 'err')];
  return async (command, environment = {}) => {
    const job = { command, environment, directory, stdoutPath, stderrPath };
    const [turn] = spawner.run([job]).turns;
    const [group, exit] = await Promise.all([turn.group, turn.result]);
    return { exit, group, directory, output: readFileSync(stdoutPath, 'utf8') };
  };
}

const sh = (script) => ['/bin/sh', '-c', script];

describe.each([
  ['through a launcher', undefined],
  ['without Perl', '/no/such/perl'],
  ['with a Perl that does not work', '/usr/bin/false'],
])('%s', (_, perl) => {
  test('a job has its own variables, and none of the job before it', async () => {
    const run = open(perl);
    for (const environment of [
      { SECRET: ODD, SAME: '1', EMPTY: '', PERL5OPT: '-Mnothing', 'a b': 'c=d' },
      { SAME: '1', EMPTY: 'full', LONG: 'é'.repeat(50_000) },
      { SAME: '1', 'odd=name': 'x' },
      {},
    ]) {
      const { output } = await run(['/usr/bin/env', '-0'], environment);
      const wanted = Object.entries(environment).map((pair) => pair.join('='));
      expect(output.split('\0').slice(0, -1).sort()).toEqual(wanted.sort());
    }
  });

  test('a job leads a group, and a signal is told from an exit code', async () => {
    const run = open(perl);
    const { exit, group, output } = await run(sh('ps -o pgid= -p $$; exit 137'));
    expect([exit, group]).toEqual([{ code: 137 }, Number(output)]);
    expect((await run(sh('kill -9 $$'))).exit).toEqual({ signal: 9 });
  });

  test('no shell reads a command of one word, and NUL cannot split a word', async () => {
    const run = open(perl);
    expect((await run(['true; true'])).exit).toMatchObject({ code: 'ENOENT' });
    expect((await run(['/bin/echo', 'a\0b'])).exit.message).toContain('null bytes');
    expect((await run(['/bin/echo', 'next'])).output).toBe('next\n');
  });

  test("logs are private, and the job's own files follow the umask", async () => {
    const { directory, output } = await open(perl)(sh('umask'));
    expect(statSync(join(directory, 'out')).mode & 0o777).toBe(0o600);
    expect(Number.parseInt(output, 8)).toBe(process.umask());
  });
});

test('a launcher serves the next job too, and leaves when none comes', async () => {
  const run = open();
  const parent = async () => Number((await run(sh('echo $PPID'))).output);
  const launcher = await parent();
  expect(launcher).not.toBe(process.pid);
  expect(await parent()).toBe(launcher);
  await expect.poll(() => isAlive(launcher)).toBe(false);
});

test.runIf(existsSync('/proc/self'))(
  'a launcher passes on no descriptor or ignored signal',
  async () => {
    const inherited = sh('ls /proc/$$/fd; grep ^SigIgn /proc/$$/status; true');
    const { output } = await open('/no/such/perl')(inherited);
    expect(output).toMatch(/^0\n1\n2\n.*SigIgn/s);
    expect((await open()(inherited)).output).toBe(output);
  },
);
