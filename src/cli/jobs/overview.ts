/** Asks for the jobs that a person wants to see, and says what was left out. */
import type { Client } from '../../api/client.ts';
import type { JobSummary, Summaries, SummaryFilter } from '../../api/summaries.ts';
import { GridlarkError } from '../../model/errors.ts';
import { JOB_STATES } from '../../model/job.ts';
import { total } from '../../model/total.ts';
import { DAY_MS, SECOND_MS } from '../../model/units.ts';
import { plural } from '../../model/words.ts';
import { complain, print } from '../output/print.ts';
import { isFiltered, type Filter } from './filters.ts';
import { Notes } from './notes.ts';
import { overviewTable } from './overview-table.ts';
import { printTasks } from './task-table.ts';

const MOST_ENDED = 10;
const MOST_UNFINISHED = 500;
const RECENT_SECONDS = DAY_MS / SECOND_MS;
const A_PAGE = 1000;

export interface Overview {
  readonly table: readonly string[];
  readonly notes: readonly string[];
  /** What was left out, or why the table is empty. */
  readonly lastLine: string | undefined;
}

export async function printOverview(
  client: Client,
  filters: readonly Filter[],
  all: boolean,
): Promise<void> {
  const overview = await overviewOf(client, filters, all).catch((error: unknown) => {
    // A broker of an earlier release lacks the route. An unknown id fails again.
    if (!(error instanceof GridlarkError && error.code === 'not-found')) throw error;
  });
  if (!overview) return printTasks(client, filters, false);
  const { table, notes, lastLine } = overview;
  if (table.length > 0) print(table.join('\n'));
  for (const note of notes) complain(note);
  if (lastLine) print(lastLine);
}

/** @param mostLines is how many jobs there is room for. Unfinished ones come first. */
export async function overviewOf(
  client: Client,
  filters: readonly Filter[],
  all: boolean,
  mostLines = Infinity,
): Promise<Overview> {
  const isWhole = all && mostLines === Infinity;
  const bounds: SummaryFilter = {
    mostUnfinished: Math.min(MOST_UNFINISHED, mostLines),
    mostEnded: Math.min(all ? MOST_UNFINISHED : MOST_ENDED, mostLines),
    endedWithinSeconds: all || isFiltered(filters[0]!) ? undefined : RECENT_SECONDS,
  };
  const found: JobSummary[] = [];
  const omitted: Summaries['omitted'] = {};
  for (const filter of filters) {
    const pages = isWhole
      ? everyPage(client, filter)
      : [client.summaries({ ...filter, ...bounds })];
    for await (const page of pages) {
      found.push(...page.jobs);
      for (const state of JOB_STATES)
        omitted[state] = (omitted[state] ?? 0) + (page.omitted[state] ?? 0);
    }
  }
  const excess = new Set(
    found.length > mostLines ? found.toSorted(byUrgency).slice(mostLines) : [],
  );
  for (const { state } of excess) omitted[state] = (omitted[state] ?? 0) + 1;
  const jobs = found.filter((job) => !excess.has(job));

  const notes = new Notes();
  for (const job of jobs) notes.add({ ...job, site: job.sites[0] ?? null });
  return {
    table: jobs.length > 0 ? overviewTable(jobs, (process.stdout.columns || Infinity) - 1) : [],
    notes: notes.messages(),
    lastLine: omittedText(omitted) ?? (jobs.length > 0 ? undefined : emptyText(filters[0]!)),
  };
}

async function* everyPage(client: Client, filter: Filter): AsyncIterable<Summaries> {
  for (let after: string | undefined; ;) {
    const page = await client.summaries({ ...filter, after, limit: A_PAGE });
    yield page;
    if (filter.id !== undefined || page.jobs.length === 0) return;
    after = page.jobs.at(-1)!.id;
  }
}

/** Unfinished jobs, and then those that ended last. */
function byUrgency(a: JobSummary, b: JobSummary): number {
  const endMs = ({ finishedAt }: JobSummary) =>
    finishedAt === null ? Number.MAX_SAFE_INTEGER : Date.parse(finishedAt);
  return endMs(b) - endMs(a);
}

function omittedText(omitted: Summaries['omitted']): string | undefined {
  const count = total(Object.values(omitted));
  if (count === 0) return undefined;
  const states = Object.entries(omitted).flatMap(([state, jobs]) =>
    jobs > 0 ? `${jobs.toLocaleString('en-US')} ${state}` : [],
  );
  return `Not shown: ${plural(count, 'job')} (${states.join(', ')}). "gridlark jobs --all" leaves out none.`;
}

function emptyText(filter: Filter): string {
  if (filter.name !== undefined && !filter.name.includes('*'))
    return 'No job matches. --name takes a whole name, in which * stands for any text.';
  return isFiltered(filter) ? 'No job matches.' : 'There are no jobs.';
}
