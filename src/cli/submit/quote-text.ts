/** How quotes and counter-offers read, and the question that a terminal asks. */
import { TIME_TO_ANSWER_TEXT } from '../../api/offers.ts';
import type { RefusalError } from '../../api/refusal-error.ts';
import type { JobRequest, CounterOffer, QuoteAnswer } from '../../api/schemas.ts';
import type { AskedOptions } from '../../job-options/schemas.ts';
import { formatCost, formatDuration, formatSeconds } from '../../model/units.ts';
import { listSome } from '../../model/words.ts';
import { chanceText, localTime, promiseText } from '../output/describe.ts';
import { complain, figure, printable, printFields } from '../output/print.ts';

export const NO_FORECAST =
  'unknown; "gridlark sites" shows whether its sites are faulty, down or drained';

export function printAnswer(answer: QuoteAnswer): void {
  printFields([
    ['Promise', promiseText(answer)],
    ['Odds', chanceText(answer)],
    [
      'Expected start',
      whenText(answer.expectedStartAt) ??
        (answer.openEnd ? `unknown, since ${answer.openEnd}` : NO_FORECAST),
    ],
    [answer.openEnd ? 'Earliest finish' : 'Expected finish', whenText(answer.expectedFinishAt)],
    ['Site', answer.site && `${answer.site}/${answer.pool ?? ''}`],
    ['Expected cost', answer.cost !== null && formatCost(answer.cost)],
    ['Based on', answer.basis],
    ...answer.partners.map(
      ({ site, score, expectedFinishAt, price, probability }): [string, string] => [
        `Offer from ${site}`,
        `score ${figure(score)}, finish ${whenText(expectedFinishAt) ?? ''}, price ${formatCost(price)}, ${promiseText({ promise: probability ? 'likely' : null, probability }) ?? 'no promise'}`,
      ],
    ),
  ]);
}

export function warnIfLimitIsShort(
  { likeRunSeconds }: QuoteAnswer,
  { limitSeconds }: AskedOptions,
): void {
  if (!likeRunSeconds || !limitSeconds) return;
  complain(
    `like runs took about ${formatSeconds(likeRunSeconds)}, so the job will probably be stopped at its limit of ${formatSeconds(limitSeconds)}; give it a longer --time`,
  );
}

export function warnOfLocalVariables({ localVariables: names }: QuoteAnswer): void {
  if (!names) return;
  complain(
    `the job uses ${listSome(names)} from your shell, and may run at a site that your shell's variables do not go to; pass ${names.map((name) => `--env ${name}`).join(' ')}`,
  );
}

/** Warns of a deadline that was taken without a promise. Returns whether it said that the job should miss it. */
export function warnIfUnpromised(
  answer: QuoteAnswer,
  { deadline, limitSeconds }: AskedOptions,
): boolean {
  if (deadline === undefined || answer.promise) return false;
  if (answer.openEnd) {
    complain(`the deadline is not promised, since ${answer.openEnd}`);
    return false;
  }
  if (limitSeconds === undefined) {
    if (answer.policyPromises)
      complain(
        'the deadline is not promised: nothing says how long the job takes; with --time, room can be reserved for it',
      );
    return false;
  }
  const isLate = Date.parse(answer.expectedFinishAt ?? '') > Date.parse(deadline);
  if (isLate) complain('the deadline is not promised, and the job is expected to miss it');
  else if (answer.policyPromises)
    complain('the deadline is not promised, so the job runs as best effort');
  return isLate;
}

export function changesText({ deadline, budget }: CounterOffer['changes']): string {
  return [
    deadline !== undefined && `a deadline of ${whenText(deadline) ?? ''}`,
    budget !== undefined && `a budget of ${budget}`,
  ]
    .filter(Boolean)
    .join(' and ');
}

/** The refusal, and under it what it rests on, and a numbered line for each offer. */
export function refusalText(
  message: string,
  { offers, basis }: Pick<RefusalError, 'offers' | 'basis'>,
): string {
  const lines = offers.map((offer, index) => {
    const own = offer.basis && offer.basis !== basis ? `, based on ${offer.basis}` : '';
    const cost = offer.cost ? `, expected cost ${formatCost(offer.cost)}` : '';
    const promise = offer.promise ? `, promise ${promiseText(offer) ?? ''}` : '';
    const margin = offer.changes.deadline ? `, including ${TIME_TO_ANSWER_TEXT}` : '';
    return `  offer ${index + 1}: ${changesText(offer.changes)}${margin}${promise}${cost}${own}`;
  });
  return [message, ...(basis ? [`  based on ${basis}`] : []), ...lines].map(printable).join('\n');
}

/** What to change in the request, or nothing if the user gives up. */
export async function askAbout(
  refusal: RefusalError,
  { firm }: AskedOptions,
): Promise<Partial<JobRequest> | undefined> {
  const { message, offers } = refusal;
  complain(refusalText(message, refusal));
  const choices = [
    ...offers.map((_, index) => `[${index + 1}] take offer ${index + 1}`),
    ...(firm ? [] : ['[b] queue it as best effort']),
    '[N] do not submit',
  ];
  const { createInterface } = await import('node:readline');
  const terminal = createInterface({
    input: process.stdin,
    output: process.stderr,
    prompt: `${choices.join(', ')}? `,
  });
  try {
    terminal.prompt();
    for await (const line of terminal) {
      const answer = line.trim().toLowerCase();
      const offer = offers[/^y(es)?$/.test(answer) ? 0 : Number(answer) - 1];
      if (offer) return offer.changes;
      if (answer === 'b' && !firm) return { bestEffort: true };
      if (/^(no?)?$/.test(answer)) return undefined;
      terminal.prompt();
    }
    // Ctrl-C and Ctrl-D leave the cursor after the question.
    process.stderr.write('\n');
    return undefined;
  } finally {
    terminal.close();
  }
}

export function whenText(iso: string | null): string | null {
  if (iso === null) return null;
  const seconds = Math.round((Date.parse(iso) - Date.now()) / 1000);
  return `${localTime(iso) ?? ''} (${seconds > 0 ? `in ${formatDuration(seconds * 1000)}` : 'now'})`;
}
