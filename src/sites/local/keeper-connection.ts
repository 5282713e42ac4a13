import { spawn } from 'node:child_process';
import { closeSync, fstatSync, mkdtempSync, openSync, rmSync, symlinkSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { lastLines } from './last-lines.ts';
import { PARENT_FD } from './protocol.ts';
import { KEEPER_LOG, type Spool } from './spool.ts';

/** The longest path of a socket that every system allows. */
const SOCKET_PATH_BYTES = 103;

/**
 * Starts a keeper. Its `connection` can be written to at once, and closes if the keeper fails to start.
 * After that, `exitReason` gives the cause, as far as it is known, and where to look.
 */
export function spawnKeeper(script: string, spool: Spool, name: string) {
  // Before the log is made, which would be taken for an old spool's.
  spool.noteAge();
  const logPath = join(spool.directory, KEEPER_LOG);
  const log = openSync(logPath, 'a');
  try {
    const logStart = fstatSync(log).size;
    spool.permit(name);
    // It mostly waits, so optimising its code would cost more than it saved.
    const keeper = spawn(process.execPath, ['--no-opt', script, name], {
      cwd: spool.directory,
      env: loaderVariables(),
      stdio: ['ignore', log, log, 'pipe'],
      detached: true,
    });
    keeper.on('error', () => undefined).unref();
    if (keeper.pid === undefined) throw new Error(`cannot start a process of ${process.execPath}`);
    const exitReason = () => {
      const said = lastLines(logPath, logStart).findLast((text) => /error\b/i.test(text));
      return [said, `see ${logPath}`].filter(Boolean).join('; ');
    };
    return { connection: keeper.stdio[PARENT_FD] as Duplex, exitReason };
  } finally {
    closeSync(log);
  }
}

/** The dynamic loader's variables, which Node may need to find its libraries. No job inherits the keeper's variables. */
function loaderVariables(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => /^(DY)?LD_/.test(name)));
}

/** Reaches the keeper of an earlier broker. The connection closes at once if that keeper is gone. */
export function connectToKeeper(spoolDirectory: string, name: string): Duplex {
  const path = join(spoolDirectory, name);
  if (Buffer.byteLength(path) <= SOCKET_PATH_BYTES) return connect(path);
  // A deep home is reached through a short link.
  const shortcut = mkdtempSync(join(tmpdir(), 'gridlark-'));
  symlinkSync(path, join(shortcut, 'keeper'));
  const removeShortcut = () => rmSync(shortcut, { recursive: true, force: true });
  return connect(join(shortcut, 'keeper'))
    .once('connect', removeShortcut)
    .once('close', removeShortcut);
}
