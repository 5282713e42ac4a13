import { setTimeout as delay } from 'node:timers/promises';
import { GridlarkError } from '../../model/errors.ts';
import { MINUTE_MS, SECOND_MS } from '../../model/units.ts';
import type { EndReport } from '../site.ts';
import { BlockedWriteError } from './write-errors.ts';

const FIRST_PAUSE_MS = SECOND_MS / 2;
const LONGEST_PAUSE_MS = 15 * SECOND_MS;
/** Sets the pause after a try that failed although its check passed, as under a quota, by how much it fetched. */
const WASTED_BYTES_PER_MS = 20_000;
const LONGEST_RETRY_PAUSE_MS = 5 * MINUTE_MS;

/** Makes a message safe for a terminal. It may quote a name that the site chose. */
const printable = (text: string) => text.slice(0, 1000).replace(/\p{Cc}/gu, ' ');

/** The logs and outputs of a command that has ended. */
export interface Delivery {
  /** How the command ended. */
  readonly report: EndReport;
  /** Brings back the logs and outputs, and resolves with the job's end, which a missing output can change. */
  bring(): Promise<EndReport>;
  /** Where the site has them. */
  readonly place: string;
  /** Leaves them at the site for good, and resolves with where. */
  keep(): Promise<string>;
  onWait(reason: string): void;
  /** Ends the waiting, but not a try that is under way. */
  readonly stopped: AbortSignal;
  /** The files are no longer wanted. */
  readonly abandoned: AbortSignal;
}

/** Tries until the files are here, or never can be. Rejects only if the site cannot be reached. */
export async function deliver(delivery: Delivery): Promise<EndReport> {
  const { report, stopped, abandoned } = delivery;
  /** Leaves the files at the site. A job that was stopped, or reached its limit, keeps that as its end. */
  const giveUp = async (how: EndReport['how'], { message }: Error): Promise<EndReport> => {
    if (abandoned.aborted) return report;
    const kept = `${printable(message)}; its files are kept ${await delivery.keep()}`;
    const detail = report.detail ? `${report.detail}; ${kept}` : kept;
    return { ...report, how: report.how === 'exited' ? how : report.how, detail, keep: true };
  };
  let pauseMs = FIRST_PAUSE_MS;
  const pause = async (leastMs = 0) => {
    await delay(Math.max(pauseMs, leastMs), undefined, { signal: stopped }).catch(() => undefined);
    pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS);
  };
  for (let tries = 1, said = ''; ; tries++) {
    try {
      return await delivery.bring();
    } catch (error) {
      if (abandoned.aborted) return report;
      if (!(error instanceof GridlarkError)) throw error;
      if (!(error instanceof BlockedWriteError)) return giveUp('failed', error);
      const reason = `${printable(error.message)}; its files wait ${delivery.place}`;
      if (reason !== said && !stopped.aborted) delivery.onWait((said = reason));
      const isBlocked = () => error.check().then(() => stopped.aborted, Boolean);
      const checkPasses = !(await isBlocked());
      const retryPauseMs = Math.min(
        error.wastedBytes / WASTED_BYTES_PER_MS,
        LONGEST_RETRY_PAUSE_MS,
      );
      await pause(checkPasses && tries > 1 ? retryPauseMs : 0);
      while (!stopped.aborted && (await isBlocked())) await pause();
      if (stopped.aborted) return giveUp('stopped', error);
    }
  }
}
