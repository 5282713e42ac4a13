/** Supervises a command in the keeper itself, where there is no launcher. Only its process group is within reach. */
import { execFile, spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, closeSync, openSync } from 'node:fs';
import { constants } from 'node:os';
import type { Readable } from 'node:stream';
import { setImmediate, setTimeout as delay } from 'node:timers/promises';
import { messageOf } from '../../model/errors.ts';
import { SECOND_MS } from '../../model/units.ts';
import { cutNotice } from '../supervisor/program.ts';
import { DEFINE_WARN, warningDueMs } from '../supervisor/without-perl.ts';
import { LogError, type Ending, type Execution, type Exit } from './execution.ts';
import { emptyGroup } from './process-group.ts';
import type { Command } from './protocol.ts';

/** See `Command.hasSetup`. */
const SETUP_FD = 3;
/** The longest delay of `setTimeout`. A longer one fires at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export async function runDirectly(execution: Execution): Promise<Exit> {
  const { command } = execution;
  const child = spawnWithLogs(command);
  const exited = once(child, 'exit') as Promise<[number | null, NodeJS.Signals | null]>;
  const { pid } = child;
  // The wait rejects with the cause.
  if (!pid) return exited.then(() => ({ code: 127 }));

  let cause: Ending['cause'];
  let emptied: Promise<void> | undefined;
  const stop = (why?: Ending['cause']) => {
    if (!emptied) cause = why;
    return (emptied ??= emptyGroup(pid, command.graceMs));
  };
  execution.begin(pid, () => void stop('stopped'));
  const fromSetup = child.stdio[SETUP_FD] as Readable | undefined;
  const progress = { inSetup: fromSetup !== undefined };
  fromSetup?.on('error', () => undefined).on('data', () => (progress.inSetup = false));
  capLogs(child, command);

  const timers = new AbortController();
  const { signal: ended } = timers;
  const ignore = () => undefined;
  if (command.limitMs !== undefined) wait(command.limitMs, ended).then(() => stop('limit'), ignore);
  warn(command, pid, () => !progress.inSetup && !emptied, ended).catch(ignore);

  const [code, signal] = await exited;
  timers.abort();
  await stop();
  // What it wrote may be read after its exit is. The end of a stream may never come, if it left a daemon.
  if (progress.inSetup || command.maxLogBytes)
    await delay(SECOND_MS / 10).then(() => setImmediate());
  for (const stream of child.stdio) stream?.destroy();
  execution.ending = { cause, ...progress };
  return signal ? { signal: constants.signals[signal] } : { code: code ?? 0 };
}

async function wait(ms: number, signal: AbortSignal): Promise<void> {
  for (let leftMs = ms; leftMs > 0; leftMs -= LONGEST_TIMER_MS)
    await delay(Math.min(leftMs, LONGEST_TIMER_MS), undefined, { signal });
}

/** Tries until some process has a handler. */
async function warn(command: Command, group: number, isReady: () => boolean, ended: AbortSignal) {
  const dueMs = warningDueMs(command);
  if (dueMs === undefined) return;
  const words = ['-c', `${DEFINE_WARN}\nwarn "$@"`, 'sh', command.warning!.signal, `${group}`];
  const send = () =>
    new Promise<boolean>((resolve) => execFile('/bin/sh', words, (error) => resolve(!error)));
  await wait(dueMs, ended);
  while (!isReady() || !(await send())) await wait(SECOND_MS, ended);
}

function capLogs({ stdout, stderr }: ChildProcess, command: Command): void {
  const { maxLogBytes, stdoutPath, stderrPath } = command;
  if (!maxLogBytes) return;
  const copy = (stream: Readable | null, path: string) => {
    let room = maxLogBytes;
    stream?.on('data', (bytes: Buffer) => {
      try {
        if (room >= 0) appendFileSync(path, bytes.subarray(0, room));
        if (room >= 0 && bytes.length > room) appendFileSync(path, cutNotice(maxLogBytes));
      } catch {
        // What a full disk does not take is dropped.
      }
      room -= bytes.length;
    });
  };
  copy(stdout, stdoutPath);
  copy(stderr, stderrPath);
}

function spawnWithLogs(job: Command) {
  const { command, directory, environment, umask, hasSetup, stdoutPath, stderrPath } = job;
  const files: number[] = [];
  let ownUmask: number | undefined;
  try {
    for (const path of [stdoutPath, stderrPath]) files.push(createLog(path));
    if (umask !== undefined) ownUmask = process.umask(umask);
    return spawn(command[0]!, [...command.slice(1), ...(hasSetup ? [`${SETUP_FD}`] : [])], {
      cwd: directory,
      env: environment,
      stdio: [
        'ignore',
        ...files.map((file) => (job.maxLogBytes ? 'pipe' : file)),
        ...(hasSetup ? ['pipe' as const] : []),
      ],
      detached: true,
    });
  } finally {
    if (ownUmask !== undefined) process.umask(ownUmask);
    files.forEach((file) => closeSync(file));
  }
}

function createLog(path: string): number {
  try {
    return openSync(path, 'w', 0o600);
  } catch (error) {
    throw new LogError(`cannot create the job's output files: ${messageOf(error)}`);
  }
}
