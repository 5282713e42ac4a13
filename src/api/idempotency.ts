/** How a submission is sent again without queueing its job twice. */
import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { badInput, GridlarkError, type ErrorCode } from '../model/errors.ts';
import { MINUTE_MS, SECOND_MS } from '../model/units.ts';

export const KEY_HEADER = 'idempotency-key';

const PATIENCE_MS = MINUTE_MS;
const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2 * SECOND_MS;
/** The errors which show that nothing was queued under the key. */
const DEFINITE: readonly ErrorCode[] = ['bad-input', 'not-found', 'conflict', 'unmeetable'];

export interface SubmitOptions {
  /** With a key that was used before, nothing is queued, and the receipt is that job's. By default, a new one. */
  readonly idempotencyKey?: string;
  /** Called once, before the first repeat. @internal */
  readonly onRetry?: (key: string) => void;
}

/** The request may have reached the broker, but no answer came from it. */
export class NoAnswerError extends GridlarkError {}

export class MayBeQueuedError extends GridlarkError {}

interface Broker<Receipt> {
  send(key: string): Promise<Receipt>;
  /** Whether the broker honours idempotency keys. One of an earlier release ignores them. */
  knowsKeys(): Promise<boolean>;
}

export async function submitOnce<Receipt>(
  { idempotencyKey: key = randomUUID(), onRetry }: SubmitOptions,
  broker: Broker<Receipt>,
): Promise<Receipt> {
  if (!/^[!-~]{1,200}$/.test(key))
    throw badInput('an idempotency key has 1 to 200 visible ASCII characters, and no spaces');
  try {
    return await broker.send(key);
  } catch (error) {
    if (!(error instanceof NoAnswerError)) throw error;
    onRetry?.(key);
    return sendAgain(key, broker, error);
  }
}

async function sendAgain<Receipt>(key: string, broker: Broker<Receipt>, loss: NoAnswerError) {
  const giveUp = (why: string, remedy: string) =>
    new MayBeQueuedError(loss.code, `the job may have been queued: ${why}. ${remedy}`);
  const giveUpAt = performance.now() + PATIENCE_MS;
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
    await delay(pauseMs);
    let sent = false;
    try {
      if (!(await broker.knowsKeys())) break;
      sent = true;
      return await broker.send(key);
    } catch (error) {
      if (!(error instanceof GridlarkError) || (sent && DEFINITE.includes(error.code))) throw error;
      const mayPass = error instanceof NoAnswerError || error.code === 'unreachable';
      if (mayPass && performance.now() < giveUpAt) continue;
      throw giveUp(
        `the answer was lost, and then ${error.message.replace(/[.?]$/, '')}`,
        `To queue it only once, submit it again with the idempotency key ${key}`,
      );
    }
  }
  throw giveUp(
    'the answer was lost, and this broker is too old to be asked again safely',
    'Look at "gridlark jobs" before you submit it again',
  );
}
