import { RefusalError } from '../../api/refusal-error.ts';
import type { JobRequest } from '../../api/schemas.ts';
import { GridlarkError } from '../../model/errors.ts';
import { askAbout, refusalText } from './quote-text.ts';

export type Terms = Pick<JobRequest, 'deadline' | 'budget' | 'firm' | 'acceptOffer' | 'bestEffort'>;

/**
 * Sends a request, and asks the user about counter-offers. An offer reserves nothing, so it may be refused in its turn.
 * @param done says what the request does to a job, such as "queued".
 */
export async function negotiate<Receipt>(
  terms: Terms,
  done: string,
  send: (terms: Terms) => Promise<Receipt>,
): Promise<Receipt> {
  try {
    return await send(terms);
  } catch (error) {
    if (!(error instanceof RefusalError)) throw error;
    const { code, message, offers, basis } = error;
    const { firm, acceptOffer } = terms;
    const hasChoice = offers.length > 0 || !firm;
    if (!process.stdin.isTTY || !process.stderr.isTTY || acceptOffer || !hasChoice) {
      const text =
        offers.length > 0
          ? `${refusalText(message, error)}\nNothing was ${done}. Pass --accept-offer to take offer 1${firm ? '' : ', or --best-effort'}.`
          : `${message}${basis ? ` (based on ${basis})` : ''}; change that, or ${firm ? 'leave out --firm' : 'pass --best-effort'}`;
      throw new GridlarkError(code, text);
    }
    const changes = await askAbout(error, terms);
    if (!changes) throw new GridlarkError(code, `nothing was ${done}`);
    return negotiate({ ...terms, ...changes }, done, send);
  }
}
