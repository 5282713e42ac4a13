/** Reads what a site's shell has printed. A record there may be damaged, and a tool may print anything. */
import { groupBy } from '../../model/group-by.ts';
import { SECOND_MS } from '../../model/units.ts';
import type { BatchIdentity } from '../site.ts';
import { CAUSES, readUsage } from '../supervisor/program.ts';
import { DOUBT, isBeforeCommand, USAGE_MARK, type ExitRecord } from './wrapper.ts';

/** What an attempt's directory holds. Times are on the broker's clock. */
export interface Records {
  readonly claimant: 'nobody' | 'job' | 'broker';
  readonly startedMs: number | undefined;
  /** The job's script has got as far as its command. */
  readonly hasBegun: boolean;
  /** How long it has run, by the site's clock, if its command has begun and no end is recorded. */
  readonly runMs: number | undefined;
  /** How long a batch system has had it suspended, which `runMs` leaves out. */
  readonly suspendedMs: number;
  readonly ending: ExitRecord | undefined;
  /** The last error message of whatever kept the command from beginning. */
  readonly fault: string;
  /** The batch system's outcome, as a broker stored it. */
  readonly outcome: string;
  /** The logs that are not empty. */
  readonly logs: readonly string[];
  /** The name and array index of its batch job. */
  readonly ticket: string;
  /** What its batch job saw of itself. The wrappers of earlier releases record none. */
  readonly batchJob: BatchIdentity | undefined;
}

/** The answer to one poll of a site. */
export interface Poll {
  /** By key, for every attempt of ours that has a directory. */
  readonly records: ReadonlyMap<string, Records>;
  readonly siteNowMs: number;
  /** When the reply arrived, by the broker's clock. */
  readonly nowMs: number;
  /** When the poll began, by `performance.now`. */
  readonly askedMs: number;
  /** The rest of each line of the reply that began with this word. */
  readonly lines: (word: string) => string[];
}

export function readLines(reply: string): Poll['lines'] {
  const byWord = groupBy(reply.split('\n'), (line) => line.split(' ', 1)[0]);
  return (word) => byWord.get(word)?.map((line) => line.slice(word.length + 1)) ?? [];
}

/** Reads a count of up to ten digits. Anything else is 0. */
export const readCount = (text = '') => (/^\d{1,10}$/.test(text) ? Number(text) : 0);

/** Seconds, such as those since 1970, as milliseconds. NaN if it is no such time. */
export const readInstant = (text = '') =>
  /^\d{1,11}(\.|\s|$)/.test(text) ? Number(/^\d+(\.\d+)?/.exec(text)![0]) * SECOND_MS : NaN;

/** Reads a reply that has just arrived, and that ends with the output of `Workdir.list`. */
export function readPoll(reply: string, askedMs: number): Poll {
  const lines = readLines(reply);
  const siteNowMs = readInstant(lines('now')[0]);
  if (Number.isNaN(siteNowMs))
    throw new Error("`date +%s` fails there; a PATH in the site's env must be written out in full");
  const nowMs = Date.now();
  const onOurClock = (seconds: string) => {
    const agoMs = siteNowMs - readInstant(seconds);
    return agoMs > 0 && agoMs < nowMs ? Math.round(nowMs - agoMs) : nowMs;
  };
  const byKey = (word: string) =>
    new Map(lines(word).map((line) => [line.split(' ', 1)[0], line.replace(/^\S* /, '')]));
  const [faults, outcomes, identities] = [byKey('fault'), byKey('outcome'), byKey('identity')];
  const suspensions = byKey('suspended');
  const records = lines('attempt').map((line): [string, Records] => {
    const [key = '', ended = '', stage = '', began, ticket = '', claim, ...logs] = line.split('|');
    const ending = readExitRecord(ended, stage, onOurClock);
    const hasBegun = Boolean(began) && !isBeforeCommand(ending?.stage ?? stage);
    const [total, since] = suspensions.get(key)?.split(' ') ?? [];
    const goingOnMs = (ending?.siteAtMs ?? siteNowMs) - readInstant(since);
    const suspendedMs = Math.round((readInstant(total) || 0) + (goingOnMs > 0 ? goingOnMs : 0));
    const runMs = Math.round(siteNowMs - readInstant(began)) - suspendedMs;
    return [
      key,
      {
        // In doubt, the job may have run.
        claimant: !began && !ended && (claim === 'nobody' || claim === 'broker') ? claim : 'job',
        startedMs: began ? onOurClock(began) : undefined,
        hasBegun,
        runMs: hasBegun && !ended && runMs >= 0 ? runMs : undefined,
        suspendedMs,
        ending,
        fault: faults.get(key)?.replace(/\p{Cc}/gu, ' ') ?? '',
        outcome: outcomes.get(key) ?? '',
        logs,
        ticket,
        batchJob: readIdentity(identities.get(key)),
      },
    ];
  });
  return { records: new Map(records), siteNowMs, nowMs, askedMs, lines };
}

function readIdentity(record = ''): BatchIdentity | undefined {
  const [, id, node, cpus] = /^(\d[\d.]*) ([!-~]+)(?: (\d{1,9}))?$/.exec(record) ?? [];
  return id === undefined ? undefined : { id, node, cpus: Number(cpus) || undefined };
}

/** Reads an exit record. A damaged one counts as none. Those of the first release have only three words. */
function readExitRecord(
  record: string,
  stage: string,
  onOurClock: (seconds: string) => number,
): ExitRecord | undefined {
  const [ending = '', usage = ''] = record.split(` ${USAGE_MARK} `);
  const [at = '', code = '', word, ownStage = stage, ...sizes] = ending.split(' ');
  const cause = CAUSES.find((known) => known === word);
  if (!/^\d{1,3}$/.test(code) || (word && word !== '-' && word !== DOUBT && !cause))
    return undefined;
  const [out = 0, err = 0, files = 0, bytes = 0] = sizes.map((size) => Number(size) || 0);
  return {
    atMs: onOurClock(at),
    siteAtMs: readInstant(at),
    exitCode: Number(code),
    cause,
    isDoubtful: word === DOUBT,
    usage: readUsage(usage.split(' ')),
    stage: ownStage,
    written: { out, err, files, bytes },
  };
}
