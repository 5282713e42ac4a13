/** The list for people: a line for each job or array. */
import stringWidth from 'string-width';
import { lateText, stateText, taskCounts } from '../../api/job-text.ts';
import type { JobSummary } from '../../api/summaries.ts';
import { isFinal } from '../../model/job.ts';
import { total } from '../../model/total.ts';
import { listSome } from '../../model/words.ts';
import { localTime, promiseText, runTime, standingText } from '../output/describe.ts';
import { tableLines, type Cell } from '../output/table.ts';

const LONGEST_NAME = 40;
const SHORTEST_NAME = 10;
/** In a narrow terminal these columns are left out in turn, once the names are as short as they may be. */
const DISPENSABLE = ['TIME', 'SITE', 'USER'];

type Column = readonly [title: string, cellOf: (job: JobSummary) => Cell];

export function overviewTable(jobs: readonly JobSummary[], width: number): string[] {
  let lines: string[] = [];
  for (let count = 0; count <= DISPENSABLE.length; count++) {
    const leftOut = DISPENSABLE.slice(0, count);
    lines = tableOf(jobs, SHORTEST_NAME, leftOut);
    const room = width - lines.reduce((most, line) => Math.max(most, stringWidth(line)), 0);
    if (room >= 0) return tableOf(jobs, Math.min(LONGEST_NAME, SHORTEST_NAME + room), leftOut);
  }
  return lines;
}

/** A column with nothing in it is left out too. */
function tableOf(
  jobs: readonly JobSummary[],
  longestName: number,
  leftOut: readonly string[],
): string[] {
  const isShared = jobs.some(({ user }) => user !== jobs[0]!.user);
  const today = localTime(new Date().toISOString())!;
  const columns: Column[] = [
    ['ID', ({ id }) => id],
    ['NAME', ({ name }) => shortened(name, longestName)],
    ['USER', ({ user }) => (isShared ? user : null)],
    ['STATE', stateText],
    ['PROGRESS', (job) => progressOf(job, today)],
    ['SITE', ({ sites }) => listSome(sites, 3, ',') || null],
    ['TIME', runTime],
    ['EXPECTED FINISH', (job) => shortTime(job.expectedFinishAt, today)],
    ['DEADLINE', (job) => shortTime(job.deadline, today)],
    ['PROMISE', promiseOf],
  ];
  const used = columns.filter(
    ([title, cellOf]) => !leftOut.includes(title) && jobs.some((job) => cellOf(job) !== null),
  );
  const rows = jobs.map((job) => used.map(([, cellOf]) => cellOf(job)));
  return tableLines([used.map(([title]) => title), ...rows], []).split('\n');
}

function progressOf(job: JobSummary, today: string): string | null {
  const { tasks, state, exitCode, expectedStartAt } = job;
  if (tasks) {
    const done = `${tasks.completed ?? 0}/${total(Object.values(tasks))} completed`;
    const others = taskCounts(tasks, job).filter(([word]) => !/^(completed|queued)$/.test(word));
    return [done, ...others.map(([word, count]) => `${count} ${word}`)].join(', ');
  }
  if (isFinal(state)) return state === 'failed' && exitCode ? `exit code ${exitCode}` : null;
  return expectedStartAt && `starts ${shortTime(expectedStartAt, today) ?? ''}`;
}

function promiseOf(job: JobSummary): string | null {
  return [promiseText(job), lateText(job) ?? standingText(job)].filter(Boolean).join(', ') || null;
}

/** `17:00:05` today, and `2030-01-31 17:00` on another day. */
function shortTime(iso: string | null, today: string): string | null {
  const time = localTime(iso);
  if (time === null) return null;
  const [day = '', clock = ''] = time.split(' ');
  return today.startsWith(day) ? clock : time.slice(0, -':00'.length);
}

function shortened(name: string, longest: number): string {
  const characters = Array.from(name);
  return characters.length > longest ? `${characters.slice(0, longest - 1).join('')}…` : name;
}
