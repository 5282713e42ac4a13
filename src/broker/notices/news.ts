/** What a notice says. */
import type { EndNews, News, NoticeSubject } from '../../model/notices.ts';
import { totalOf } from '../../model/total.ts';
import { listSome, plural } from '../../model/words.ts';
import type { WorstRisk } from '../queries/worst-risks.ts';
import type { Group } from '../store/notice-store.ts';
import { jobName, type JobRecord } from '../store/records.ts';
import type { Store } from '../store/store.ts';

/** Keeps a notice within what a variable and a chat message can hold. */
const MOST_CHARACTERS = 500;
const NAMES_SHOWN = 3;

const ENDINGS: Readonly<Record<EndNews['state'], string>> = {
  completed: 'completed',
  failed: 'failed',
  timeout: 'timed out',
  cancelled: 'was cancelled',
  rejected: 'was rejected',
  lost: 'was lost',
  skipped: 'was skipped',
};

export function newsOfEnd(group: Group, store: Store): News {
  const tallies = store.notices.tally(group);
  const among = (...states: EndNews['state'][]) =>
    tallies.find(({ state }) => states.includes(state));
  // A failure is the cause of the cancellations that follow it.
  const { state, firstId } =
    among('failed', 'timeout', 'lost', 'rejected') ??
    among('cancelled') ??
    among('completed') ??
    tallies[0]!;
  const job = store.job(firstId)!;
  const subject = subjectOf(group, job, store);
  const reason = state === 'completed' ? null : reasonOf(subject, job, job.reason ?? state);
  const late = totalOf(tallies, (tally) => tally.late);
  const isOne = subject.kind === 'job';
  const sentences = [
    `The ${titleOf(subject)} ${ENDINGS[state]}`,
    !isOne && tallies.map((tally) => `${tally.jobs} ${tally.state}`).join(', '),
    late > 0 && `${isOne ? 'It' : plural(late, 'job')} ended late`,
    reason !== null && `Reason: ${reason}`,
  ];
  return {
    event: 'ended',
    text: oneLine(sentences.filter(Boolean).join('. ')),
    ...subject,
    state,
    counts: Object.fromEntries(tallies.map((tally) => [tally.state, tally.jobs])),
    late,
    reason,
  };
}

export function newsOfRisk(group: Group, job: JobRecord, risk: WorstRisk, store: Store): News {
  const { overdue = false } = risk;
  const subject = subjectOf(group, job, store);
  const reason = reasonOf(subject, job, risk.reason);
  const standing = overdue ? 'broken' : 'at risk';
  return {
    event: 'at-risk',
    text: oneLine(`The promise to the ${titleOf(subject)} is ${standing}. Reason: ${reason}`),
    ...subject,
    deadline: new Date(job.needs.deadlineMs!).toISOString(),
    overdue,
    reason,
  };
}

function subjectOf(group: Group, job: JobRecord, store: Store): NoticeSubject {
  const { batch, submissionId } = group;
  return {
    kind: batch !== null ? 'pipeline' : job.task !== null ? 'array' : 'job',
    job: batch === null ? String(submissionId) : null,
    batch,
    name: clipped(listSome(store.notices.names(group), NAMES_SHOWN)),
    user: job.user,
    directory: job.directory,
  };
}

function titleOf({ kind, job, name, user, directory }: NoticeSubject): string {
  return `${kind} ${job ?? `in ${clipped(directory)}`} (${name}) of ${user}`;
}

function reasonOf({ kind }: NoticeSubject, job: JobRecord, reason: string): string {
  const which = kind === 'job' ? '' : `job ${job.id} (${clipped(jobName(job))}): `;
  return which + clipped(reason);
}

function clipped(text: string): string {
  return text.length > MOST_CHARACTERS ? `${text.slice(0, MOST_CHARACTERS)}...` : text;
}

function oneLine(text: string): string {
  return text.replace(/\p{Cc}+/gu, ' ');
}
