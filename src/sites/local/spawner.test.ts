import { existsSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { isAlive } from '../../../test/support/processes.ts';
import { scratch } from '../../../test/support/scratch.ts';
import { ODD } from '../../../test/support/site-conformance.ts';
import { afterSetup } from './setup.ts';
import { Spawner } from './spawner.ts';

function open(perl) {
  const spawner = new Spawner(perl);
  const directory = scratch();
  const [stdoutPath, stderrPath] = [join(directory, 'out'), join(directory, 'err')];
  return async (command, environment = {}, more = {}) => {
    const job = { command, environment, directory, stdoutPath, stderrPath, graceMs: 200, ...more };
    const [execution] = spawner.run([job]).executions;
    const [group, exit] = await Promise.all([execution.group, execution.result]);
    const endedInSetup = execution.ending.inSetup;
    return { exit, group, directory, endedInSetup, output: readFileSync(stdoutPath, 'utf8') };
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

  test("logs are private, and a job has its own umask or else the site's", async () => {
    const run = open(perl);
    for (const umask of [0, 0o027, undefined]) {
      const { directory, output } = await run(sh('umask'), {}, { umask });
      expect(statSync(join(directory, 'out')).mode & 0o777).toBe(0o600);
      expect(Number.parseInt(output, 8)).toBe(umask ?? process.umask());
    }
  });

  test("a setup's end is told from the job's, whatever the exit code", async () => {
    const run = open(perl);
    for (const [setup, code, endedInSetup] of [
      ['exit 3', 3, true],
      ['exit 0', 0, true],
      ['sleep 1 & false', 1, true],
      ['exec 3>&- 4>&- 5>&- 6>&- 9>lock; echo() { false; }; set -u', 3, false],
    ]) {
      const ran = await run([], { PATH: process.env.PATH }, afterSetup(setup, sh('exit 3')));
      expect(ran, setup).toMatchObject({ exit: { code }, endedInSetup });
    }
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
    const prepared = afterSetup('true', inherited);
    for (const perl of [undefined, '/no/such/perl'])
      expect((await open(perl)([], {}, prepared)).output).toBe(output);
  },
);
