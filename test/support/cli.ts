import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { commandLine } from '../../src/cli/output/describe.ts';
import { scratch } from './scratch.ts';

const CLI = resolve('bin/gridlark.cjs');

/**
 * A user with an empty working directory and a Gridlark home of their own, driving the built program.
 * `through` is a command that runs the program for them, and takes it as arguments.
 */
export function user({ directory = scratch(), home = join(directory, 'home'), through = [] } = {}) {
  const inherited = Object.entries(process.env).filter(([name]) => !/^(GRIDLARK|CUDA)_/.test(name));

  const [first, ...rest] = [...through, process.execPath, CLI];
  const start = (args, env = {}) => launch(first, [...rest, ...args], env);
  /** Runs shell text, in which `gridlark` is the program. */
  const shell = (text) =>
    launch('sh', ['-c', `gridlark() { ${commandLine([first, ...rest])} "$@"; }; ${text}`]).done;
  /** Uses util-linux's `script`. Both of the program's streams come back as `stdout`. */
  const startInTerminal = (args) =>
    launch('script', [
      '-qec',
      `exec ${commandLine([process.execPath, CLI, ...args])}`,
      '/dev/null',
    ]);

  function launch(program, args, env = {}) {
    const child = spawn(program, args, {
      cwd: directory,
      env: { ...Object.fromEntries(inherited), GRIDLARK_HOME: home, ...env },
    });
    const output = { stdout: '', stderr: '' };
    for (const stream of ['stdout', 'stderr'])
      child[stream].setEncoding('utf8').on('data', (text) => (output[stream] += text));
    const done = once(child, 'close').then(([status]) => ({ status, ...output }));
    const kill = (signal = 'SIGKILL') => (child.kill(signal), done);
    onTestFinished(() => kill());
    return { output, done, kill, type: (text) => child.stdin.write(text) };
  }

  const run = (...args) => start(args).done;
  async function ok(...args) {
    const { status, stdout, stderr } = await run(...args);
    expect(status, stderr).toBe(0);
    return stdout;
  }

  return {
    directory,
    home,
    start,
    startInTerminal,
    shell,
    run,
    ok,
    path: (...names) => join(directory, ...names),
    write: (name, text = '') => writeFileSync(join(directory, name), text),
    json: async (...args) => JSON.parse(await ok(...args, '--json')),
    /** Submits a shell script, and returns the job's id. */
    submit: async (script, ...flags) =>
      (await ok('submit', '--parsable', ...flags, '--', 'sh', '-c', script)).trim(),
    async serve(...flags) {
      const broker = start(['serve', ...flags]);
      await expect.poll(() => broker.output.stdout + broker.output.stderr).toContain('listening');
      return { ...broker, url: /https?:\S+/.exec(broker.output.stdout)[0] };
    },
  };
}

/** One line on standard error, with no stack trace, and the status for bad input. */
export function expectRefusal({ status, stdout, stderr }, message, expectedStatus = 2) {
  expect({ status, stdout, lines: stderr.trimEnd().split('\n') }).toEqual({
    status: expectedStatus,
    stdout: '',
    lines: [expect.stringContaining(message)],
  });
}
