/** While a command waits for jobs, it warns once of each job or array that may miss its deadline. */
import { setTimeout as delay } from 'node:timers/promises';
import type { Client } from '../../api/client.ts';
import type { DeadlineRisk, RiskFilter } from '../../api/schemas.ts';
import { submissionNumberOf } from '../../model/array.ts';
import { GridlarkError } from '../../model/errors.ts';
import { SECOND_MS } from '../../model/units.ts';
import { plural } from '../../model/words.ts';
import { complain } from '../output/print.ts';

const LEAST_PAUSE_MS = SECOND_MS / 2;
/** The pause after a look is so many times what the look took, so that a deep queue costs the broker little. */
const PAUSE_FACTOR = 10;
const MOST_WARNINGS = 5;

export interface Watch {
  readonly filters: readonly RiskFilter[];
  /** Whether the command has already warned of a miss that is foreseen from the start. */
  readonly wasTold?: (risk: DeadlineRisk) => boolean;
  readonly label?: (risk: DeadlineRisk) => string;
  readonly warn?: (message: string) => void;
}

type RiskSource = Pick<Client, 'risks'>;

export async function warningOfMisses<T>(
  source: RiskSource,
  watch: Watch,
  wait: () => Promise<T>,
): Promise<T> {
  const ended = new AbortController();
  const watching = watch.filters.length > 0 && watchUntil(ended.signal, source, watch);
  const waiting = wait().finally(() => ended.abort());
  const [result] = await Promise.all([waiting, watching]);
  return result;
}

async function watchUntil(
  signal: AbortSignal,
  source: RiskSource,
  { filters, wasTold, label = ({ id, name }) => `${id} (${name})`, warn = complain }: Watch,
): Promise<void> {
  const told = new Set<number>();
  let warnings = 0;
  for (let isFirst = true; !signal.aborted; isFirst = false) {
    const begunMs = performance.now();
    for await (const risk of risksOf(source, filters, signal)) {
      const submission = submissionNumberOf(risk.id);
      const isKnown = told.has(submission) || (isFirst && wasTold?.(risk));
      told.add(submission);
      if (isKnown) continue;
      if (++warnings > MOST_WARNINGS) {
        warn('more jobs may miss their deadlines');
        return;
      }
      warn(warningOf(risk, label(risk)));
    }
    const pauseMs = Math.max(LEAST_PAUSE_MS, PAUSE_FACTOR * (performance.now() - begunMs));
    await delay(pauseMs, undefined, { signal }).catch(() => undefined);
  }
}

async function* risksOf(source: RiskSource, filters: readonly RiskFilter[], signal: AbortSignal) {
  for (const filter of filters) {
    if (signal.aborted) return;
    try {
      yield* await source.risks(filter);
    } catch (error) {
      // The wait itself deals with a broker that is away. One of an earlier release lacks the route.
      if (!(error instanceof GridlarkError)) throw error;
    }
  }
}

function warningOf(risk: DeadlineRisk, label: string): string {
  const { promised, overdue, reason, basis, jobs } = risk;
  const others = jobs > 1 ? ` and ${plural(jobs - 1, 'other task')}` : '';
  const subject = `job ${label}${others}`;
  const standing = overdue
    ? `${subject} ${others ? 'are' : 'is'} late`
    : `the ${promised ? 'promise to' : 'deadline of'} ${subject} is at risk`;
  return `${standing}: ${reason}${basis ? ` (based on ${basis})` : ''}`;
}
