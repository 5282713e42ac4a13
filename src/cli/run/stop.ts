/** Why and how a run stops before its jobs have ended. */
import { setTimeout as delay } from 'node:timers/promises';
import type { JobStatus } from '../../api/schemas.ts';
import { GridlarkError, messageOf } from '../../model/errors.ts';
import { SECOND_MS } from '../../model/units.ts';
import { plural } from '../../model/words.ts';
import { throughRestarts } from '../wait/follow.ts';
import type { StartedRun } from './start.ts';

const ASK_AGAIN_MS = SECOND_MS;
/** How long a run may do nothing but fail to start jobs. A faulty site has had two tries by then. */
const FAILED_STARTS_MS = 25 * SECOND_MS;

/** Resolves at the first Ctrl-C, TERM or hang-up. A second one ends the process in the usual way. */
export function interruption(): Promise<void> {
  const signals = ['SIGINT', 'SIGTERM', 'SIGHUP'];
  return new Promise((resolve) => {
    const onSignal = () => {
      for (const signal of signals) process.off(signal, onSignal);
      resolve();
    };
    for (const signal of signals) process.on(signal, onSignal);
  });
}

/** Notices when a run does nothing but fail to start jobs. Nobody may be there to repair the site. */
export class FailedStarts {
  /** Resolves with the latest cause. */
  readonly givenUp: Promise<string>;
  private giveUp!: (cause: string) => void;
  private readonly atSites = new Set<string>();
  private sinceMs: number | undefined;

  constructor() {
    this.givenUp = new Promise((resolve) => (this.giveUp = resolve));
  }

  update(changed: readonly JobStatus[]): void {
    let cause: string | undefined;
    for (const { id, state, site, reason, finishedAt } of changed) {
      if (finishedAt === null && site !== null) this.atSites.add(id);
      else this.atSites.delete(id);
      if (finishedAt !== null) this.sinceMs = undefined;
      else if (state === 'queued' && site === null && reason !== null) cause = reason;
    }
    if (cause === undefined || this.atSites.size > 0) return;
    this.sinceMs ??= performance.now();
    if (performance.now() - this.sinceMs >= FAILED_STARTS_MS) this.giveUp(cause);
  }
}

/** Cancels the run's jobs, and resolves once `ended` has. Jobs whose outputs wait are left for `--resume`. */
export async function stopJobs(started: StartedRun, ended: Promise<unknown>): Promise<void> {
  let undelivered: JobStatus[];
  try {
    undelivered = await cancelUntilOver(started, ended);
  } catch (error) {
    throw new GridlarkError(
      'failed',
      `the stop could not be recorded (${messageOf(error)}), so jobs may run on; once that is mended, --resume picks them up`,
    );
  }
  const [first] = undelivered;
  if (!first) return;
  throw new GridlarkError(
    'failed',
    `${plural(undelivered.length, 'job')} had ended with outputs still to come, which --resume fetches; for job ${first.id}, ${first.reason ?? ''}`,
  );
}

async function cancelUntilOver(
  { service, batchId: batch, ids }: StartedRun,
  ended: Promise<unknown>,
) {
  const list = (filter: object) =>
    throughRestarts(() => service.jobs({ batch, changedAfter: 0, ...filter }));
  const undelivered = (await list({ state: 'running' })).filter(({ reason }) => reason !== null);
  const spared = new Set(undelivered.map(({ id }) => id));
  const others = async () =>
    (await list({ unfinished: true })).map(({ id }) => id).filter((id) => !spared.has(id));
  // To ask again changes nothing, but fails if the broker cannot record the jobs' ends.
  for (let left = spared.size > 0 ? await others() : ids; left.length > 0; left = await others()) {
    await throughRestarts(() => service.cancel(left));
    await Promise.race([ended, delay(ASK_AGAIN_MS, undefined, { ref: false })]);
  }
  return undelivered;
}
