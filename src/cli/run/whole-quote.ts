/** One answer for a whole job file: how it is asked for, how it reads, and what a run does about it. */
import { Client } from '../../api/client.ts';
import type { BatchQuote, BatchRequest } from '../../api/schemas.ts';
import { underTerms, type WholeTerms } from '../../api/whole-terms.ts';
import { GridlarkError, located } from '../../model/errors.ts';
import { formatCost, formatDuration, SECOND_MS } from '../../model/units.ts';
import { listSome } from '../../model/words.ts';
import { EXIT } from '../exit.ts';
import { liveGrid } from '../flags/live-grid.ts';
import { chanceText, localTime, promiseText } from '../output/describe.ts';
import { complain, figure, print, printFields, printJson } from '../output/print.ts';
import { printTable, type Cell } from '../output/table.ts';
import { changesText, NO_FORECAST, refusalText, whenText } from '../submit/quote-text.ts';
import type { Watch } from '../wait/miss-warnings.ts';
import type { RunRequest } from './request.ts';

/** Of a longer chain, so many jobs are shown from each end. */
const LINKS_SHOWN = 10;
/** A shorter gap in the chain is only the time to launch a job. */
const LEAST_WAIT_SHOWN_MS = 2 * SECOND_MS;

/** What is to be run, and which of its misses the user has been warned of. */
interface Agreement extends Pick<Watch, 'wasTold'> {
  readonly batch: BatchRequest;
  /** For the whole file. */
  readonly deadline?: string;
}

/** What `run --dry-run` and `quote FILE` do. */
export async function answerOnly(run: RunRequest, terms: WholeTerms, json = false): Promise<void> {
  const answer = await quoteWhole(run, terms);
  if (json) printJson(answer);
  else printWhole(answer, run, terms);
  if (answer.refusal) process.exitCode = EXIT.unmeetable;
  else warnIfUnpromised(answer, run, terms);
}

/** Prints the answer, and gives the batch and the deadline to run with. Throws if nothing is to run. */
export async function agreeOnWhole(run: RunRequest, asked: WholeTerms): Promise<Agreement> {
  const answer = await quoteWhole(run, asked);
  printWhole(answer, run, asked);
  print('');
  if (!answer.refusal) warnIfUnpromised(answer, run, asked);
  const terms = answer.refusal ? termsAfterRefusal(answer, run, asked) : asked;
  const jobs = run.batch.jobs.map((job) => underTerms(job, terms));
  // The whole was quoted as it arrives together. Only budgets, and what no offer mends, are left for each job.
  const isSettled =
    (!answer.refusal || terms !== asked) && jobs.every((job) => job.budget === undefined);
  const onRefusal = isSettled ? undefined : run.flags.onRefusal;
  const wasTold = () => answer.refusal !== null && terms === asked;
  return { batch: { ...run.batch, jobs, onRefusal }, deadline: terms.deadline, wasTold };
}

/** For a file with no terms as a whole: warns if a job's own deadline is refused, and goes on. */
export async function checkOwnDeadlines(run: RunRequest): Promise<Agreement> {
  const { onRefusal } = run.flags;
  const batch = { ...run.batch, onRefusal };
  if (ownDeadlines(run).length === 0) return { batch };
  const answer = await quoteWhole(run, {}).catch((error: unknown) => {
    // The run itself reports a bad file or a missing broker.
    if (!(error instanceof GridlarkError)) throw error;
  });
  if (!answer?.refusal) return { batch };
  complain(answer.refusal);
  const isAmended = onRefusal === 'accept';
  return { batch, wasTold: ({ name }) => !isAmended && name === answer.refusedName };
}

/** Says why deadlines that are not refused have no promise either. */
function warnIfUnpromised(answer: BatchQuote, run: RunRequest, { deadline }: WholeTerms): void {
  const due = deadline === undefined ? ownDeadlines(run) : run.batch.jobs;
  if (answer.promise || answer.jobs === 0 || due.length === 0) return;
  const reason = !answer.policyPromises
    ? "the broker's policy makes no promises"
    : run.batch.jobs.some(({ limitSeconds }) => limitSeconds === undefined)
      ? 'some jobs have no limit and too few earlier runs to say how long they take; give each a "time" in a YAML job file'
      : 'not every job can have a promise yet, so the file runs as best effort';
  complain(`the deadline is not promised: ${reason}`);
}

function ownDeadlines({ batch }: RunRequest): BatchRequest['jobs'] {
  return batch.jobs.filter(({ deadline }) => deadline !== undefined);
}

function termsAfterRefusal(
  { offers: [offer] }: BatchQuote,
  { batch, flags: { onRefusal = 'best-effort' } }: RunRequest,
  asked: WholeTerms,
): WholeTerms {
  if (onRefusal === 'accept' && offer) {
    complain(`took the offer of ${changesText(offer.changes)}`);
    return { ...asked, deadline: offer.changes.deadline };
  }
  if (onRefusal === 'withdraw' || asked.firm || batch.jobs.every(({ firm }) => firm)) {
    const advice = offer ? '; pass --on-refusal accept to take the offer' : '';
    throw new GridlarkError('unmeetable', `nothing was run${advice}`);
  }
  complain('the file has no promise as a whole, and runs as best effort');
  return asked;
}

async function quoteWhole(run: RunRequest, { deadline, firm }: WholeTerms): Promise<BatchQuote> {
  const { path, directory, flags, journal, last } = run;
  const { jobs } = run.batch;
  const batch = journal.batch === last?.batch ? journal.batch : undefined;
  const request = { directory: run.batch.directory, jobs, batch, deadline, firm };
  const ask = (broker: Pick<Client, 'quoteBatch'>) =>
    broker.quoteBatch(request).catch((error: unknown) => {
      throw located(path, error);
    });
  if (journal.broker === 'user') return ask(new Client());
  const { withScratchBroker } = await import('./scratch-broker.ts');
  return withScratchBroker(directory, liveGrid(flags), flags, ask);
}

function printWhole(answer: BatchQuote, run: RunRequest, { deadline }: WholeTerms): void {
  const { refusal, jobs, chain } = answer;
  if (jobs === 0) return print('Every job has completed, so nothing is left to run.');
  if (refusal) print(refusalText(`Refused: ${refusal}`, answer));
  if (refusal && answer.expectedFinishAt === null) return;
  if (refusal) print('');
  const own = ownDeadlines(run);
  const isPartial = deadline === undefined && own.length < run.batch.jobs.length;
  const promise = promiseText(answer);
  const odds = chanceText(answer);
  const unknown = run.batch.jobs.some(({ hold }) => hold)
    ? 'unknown, since a job is held'
    : NO_FORECAST;
  printFields([
    ['Jobs', figure(jobs)],
    ['Deadline', whenText(deadline ?? null) ?? listSome(own.map(deadlineText), 3, '; ')],
    [
      'Promise',
      promise
        ? `${promise}${isPartial ? ', only for the jobs that have deadlines' : ''}`
        : (deadline !== undefined || own.length > 0) && 'none',
    ],
    ['Odds', odds && `${odds} that every job in the file is on time`],
    ['Expected start', whenText(answer.expectedStartAt) ?? unknown],
    ['Expected finish', whenText(answer.expectedFinishAt)],
    ['Expected cost', answer.cost !== null && formatCost(answer.cost)],
    ['Based on', !refusal && answer.basis],
  ]);
  if (chain.length === 0) return;
  const waits = waitsIn(chain, run);
  const rows = chain.map((link, at) => [...rowOf(link), waits[at] ?? '']);
  const hidden = rows.length - 2 * LINKS_SHOWN;
  if (hidden > 1) rows.splice(LINKS_SHOWN, hidden, [`(${figure(hidden)} more)`]);
  const waitTitle = waits.some(Boolean) ? 'WAITS FIRST' : '';
  print('');
  printTable([['DECIDING CHAIN', 'START', 'FINISH', 'TIME', 'PLACE', waitTitle], ...rows]);
}

/** For each job of the chain, how long it waits once its dependencies have ended, and for what. */
function waitsIn(chain: BatchQuote['chain'], { batch }: RunRequest): (string | undefined)[] {
  const jobs = new Map(batch.jobs.map((job) => [job.key, job]));
  return chain.map(({ key, expectedStartAt }, at) => {
    const before = chain[at - 1];
    const readyMs = before ? Date.parse(before.expectedFinishAt) : Date.now();
    const waitMs = Date.parse(expectedStartAt) - readyMs;
    if (waitMs < LEAST_WAIT_SHOWN_MS) return undefined;
    const { gpus, memoryBytes, array } = jobs.get(key) ?? {};
    const needs = [
      'CPUs',
      gpus && 'GPUs',
      memoryBytes && 'memory',
      array?.includes('%') && 'its turn',
    ];
    return `${formatDuration(waitMs)} for ${needs.filter(Boolean).join(' or ')}`;
  });
}

function deadlineText({ name = '', deadline }: BatchRequest['jobs'][number]): string {
  return `${whenText(deadline ?? null) ?? ''} for ${name}`;
}

function rowOf(link: BatchQuote['chain'][number]): Cell[] {
  const { name, task, site, pool, expectedStartAt: start, expectedFinishAt: finish } = link;
  return [
    task === null ? name : `${name}[${task}]`,
    localTime(start),
    localTime(finish),
    formatDuration(Date.parse(finish) - Date.parse(start)),
    `${site}/${pool}`,
  ];
}
