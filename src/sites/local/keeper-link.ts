import { spawn } from 'node:child_process';
import { closeSync, mkdtempSync, openSync, rmSync, symlinkSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { PARENT_FD } from './protocol.ts';

export const KEEPER_LOG = 'keeper.log';

/** Starts a keeper. The line to it can be written to at once, and closes if it fails to come up. */
export function spawnKeeper(script: string, spoolDirectory: string, name: string): Duplex {
  const log = openSync(join(spoolDirectory, KEEPER_LOG), 'a');
  try {
    // It mostly waits, so optimising its code would cost more than it saved.
    const keeper = spawn(process.execPath, ['--no-opt', script, name], {
      cwd: spoolDirectory,
      env: {},
      stdio: ['ignore', log, log, 'pipe'],
      detached: true,
    });
    const line = keeper.stdio[PARENT_FD] as Duplex;
    keeper.on('error', () => line.destroy()).unref();
    return line;
  } finally {
    closeSync(log);
  }
}

/** Reaches the keeper of an earlier broker. The line closes at once if that keeper is gone. */
export function connectToKeeper(spoolDirectory: string, name: string): Duplex {
  // A socket's path may have only about 100 bytes, so a deep home is reached through a short link.
  const shortcut = mkdtempSync(join(tmpdir(), 'gridlark-'));
  symlinkSync(join(spoolDirectory, name), join(shortcut, 'keeper'));
  const removeShortcut = () => rmSync(shortcut, { recursive: true, force: true });
  return connect(join(shortcut, 'keeper'))
    .once('connect', removeShortcut)
    .once('close', removeShortcut);
}
