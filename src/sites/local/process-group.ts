/** Signals to a job's process group, which is all that can be reached without its launcher. */
import { spawnSync } from 'node:child_process';
import { setTimeout as delay } from 'node:timers/promises';

const POLL_MS = 20;
/** `ps` gives whole seconds, counted from a boot time that is itself rounded. */
const START_TOLERANCE_MS = 3000;

/** Returns whether the group has any process left. Signal 0 only asks. */
function signalGroup(processGroup: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(-processGroup, signal);
  } catch {
    return false;
  }
}

/** Kills a group that has lost its supervisor. Process ids are reused, so its leader's start time must match. */
export function killOrphans({ id, startedMs }: { id: number; startedMs: number }): void {
  const env = { PATH: process.env.PATH, LC_ALL: 'C', TZ: 'UTC' };
  const ps = spawnSync('ps', ['-o', 'lstart=', '-p', String(id)], { env, encoding: 'utf8' });
  if (ps.status !== 0) return;
  const leaderStartedMs = Date.parse(`${ps.stdout.trim()} UTC`);
  if (Math.abs(leaderStartedMs - startedMs) < START_TOLERANCE_MS) signalGroup(id, 'SIGKILL');
}

/** Sends TERM, and KILL if any process is left after the grace. */
export async function emptyGroup(id: number, graceMs: number): Promise<void> {
  if (!signalGroup(id, 'SIGTERM')) return;
  // A suspended process acts on TERM only once it runs again.
  signalGroup(id, 'SIGCONT');
  const killAt = performance.now() + graceMs;
  while (performance.now() < killAt) {
    await delay(Math.max(0, Math.min(POLL_MS, killAt - performance.now())));
    if (!signalGroup(id, 0)) return;
  }
  signalGroup(id, 'SIGKILL');
}
