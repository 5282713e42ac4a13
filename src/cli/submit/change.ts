/** What `update`, `hold` and `release` share. */
import { Client } from '../../api/client.ts';
import type { UpdateReceipt, UpdateRequest } from '../../api/schemas.ts';
import { GridlarkError } from '../../model/errors.ts';
import { listSome, plural } from '../../model/words.ts';
import { exitStatusOf } from '../exit.ts';
import { complain, print, printJson } from '../output/print.ts';
import { negotiate } from './negotiate.ts';
import { changesText, printAnswer, warnIfUnpromised } from './quote-text.ts';

/**
 * Changes each job in turn, and says what came of it. One that is refused does not stop the others.
 * @param done says what happens to a job, such as "held".
 */
export async function changeEach(
  ids: readonly string[],
  { changes, json, ...onRefusal }: UpdateRequest & { json?: boolean },
  done: 'updated' | 'held' | 'released',
): Promise<void> {
  const client = new Client();
  for (const id of ids) {
    try {
      const receipt = await negotiate(
        { ...changes, ...onRefusal },
        'changed',
        ({ acceptOffer, bestEffort, ...terms }) =>
          client.update(id, { changes: terms, acceptOffer, bestEffort }),
      );
      if (json) printJson(receipt);
      else printReceipt(receipt, done);
      warnOf(receipt, done);
    } catch (error) {
      if (!(error instanceof GridlarkError) || ids.length === 1 || error.code === 'unreachable')
        throw error;
      complain(error.message.includes(id) ? error.message : `job ${id}: ${error.message}`);
      process.exitCode = exitStatusOf(error);
    }
  }
}

function printReceipt(
  { id, tasks, changed, begun, unsettled, hold, answer }: UpdateReceipt,
  done: string,
): void {
  if (changed === 0) {
    const state =
      { held: 'is held already', released: 'is not held' }[done] ?? 'has those options already';
    if (begun + unsettled === 0) print(`Job ${id} ${state}`);
    return;
  }
  const what = tasks ? `${plural(changed, 'task')} of job ${id}` : `job ${id}`;
  print(`${done[0]!.toUpperCase()}${done.slice(1)} ${what}`);
  if (done !== 'held' && !hold) printAnswer(answer);
}

function warnOf(receipt: UpdateReceipt, done: string): void {
  const { id, tasks, changed, begun, unsettled, lostPromises, answer } = receipt;
  const some = (count: number) => (tasks ? `${plural(count, 'task')} of job ${id}` : `job ${id}`);
  for (const { changes } of answer.offers)
    complain(`${answer.refusal ?? ''}; took the offer of ${changesText(changes)}`);
  if (lostPromises.length > 0)
    complain(`there is no longer a promise for job ${listSome(lostPromises)}`);
  if (changed > 0 && done !== 'held')
    warnIfUnpromised(answer, {
      deadline: receipt.deadline ?? undefined,
      limitSeconds: receipt.limitSeconds ?? undefined,
    });
  if (unsettled > 0)
    complain(
      `${some(unsettled)} will be ${done} once the site answers, unless it has begun there by then`,
    );
  if (begun === 0) return;
  const message = `${some(begun)} had begun, and could not be ${done}`;
  if (changed + unsettled === 0) throw new GridlarkError('conflict', message);
  complain(message);
}
