import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join, resolve } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { commandLine } from '../../src/cli/output/describe.ts';
import { firstLine, until } from './processes.ts';
import { scratch } from './scratch.ts';

/**
 * Runs the built program for a `user` on a real pseudo-terminal of 30 rows and 100 columns. The terminal stays open
 * afterwards, and nothing else changes its modes.
 */
export async function inTerminal({ directory, home }, args, env = {}) {
  const notes = scratch();
  const note = (name) => commandLine([join(notes, name)]);
  const program = commandLine([process.execPath, resolve('bin/gridlark.cjs'), ...args]);
  const script = `trap : INT
stty rows 30 cols 100; stty -g >${note('modes')}; tty >${note('device')}
sh -c 'echo $$ >"$0"; exec "$@"' ${note('pid')} ${program}
echo "[status $?]"
${until(note('never'))}`;
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(GRIDLARK_|CUDA_|ENV$)/.test(name),
  );
  const child = spawn(
    'script',
    ['-qec', `exec ${commandLine(['sh', '-c', script])}`, '/dev/null'],
    {
      cwd: directory,
      env: { ...Object.fromEntries(inherited), GRIDLARK_HOME: home, SHELL: '/bin/sh', ...env },
    },
  );
  const exited = once(child, 'exit');
  const close = () => (child.kill('SIGKILL'), exited);
  onTestFinished(close);
  let screen = '';
  child.stdout.setEncoding('utf8').on('data', (text) => (screen += text));
  const pid = Number(await firstLine(join(notes, 'pid')));
  const device = await firstLine(join(notes, 'device'));
  const stty = (...words) => execFileSync('stty', ['-F', device, ...words], { encoding: 'utf8' });
  const modesBefore = await firstLine(join(notes, 'modes'));

  /** Waits for text or a pattern, and returns a pattern's first group. */
  async function shows(expected) {
    await expect.poll(() => screen).toMatch(expected);
    return expected.exec?.(screen)[1];
  }
  return {
    pid,
    shows,
    close,
    screen: () => screen,
    type: (text) => child.stdin.write(text),
    resize: (rows, columns) => stty('rows', String(rows), 'cols', String(columns)),
    isRestored: () => stty('-g').trim() === modesBefore,
    status: async () => Number(await shows(/\[status (\d+)\]/)),
  };
}
