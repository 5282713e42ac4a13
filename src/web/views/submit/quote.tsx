import { useMemo, type ReactNode } from 'react';
import type { JobRequest, QuoteAnswer, QuoteRequest } from '../../../api/schemas.ts';
import { chanceText, promiseText } from '../../../api/job-text.ts';
import { formatCost, SECOND_MS } from '../../../model/units.ts';
import { formatNumber } from '../../../report/charts/format.ts';
import { every, NEVER, useLive } from '../../hooks/use-live.ts';
import { useDebounced } from '../../hooks/use-debounced.ts';
import { useOverview } from '../../link/status.ts';
import { Card } from '../../parts/card.tsx';
import { Facts } from '../../parts/facts.tsx';
import { exactly, When } from '../../parts/when.tsx';
import { placeOf, sentence } from '../../words.ts';
import { readNeeds, workOf, type Typed } from './needs.ts';
import { Offers } from './offers.tsx';
import { Waits } from './waits.tsx';

const TYPING_MS = 250;
/** Well within the time that an offer leaves for an answer. */
const REFRESH = every(10 * SECOND_MS);

interface Props {
  readonly script: string;
  readonly typed: Typed;
  /** Each refused submission shows that the quote is stale. */
  readonly refusals: number;
  readonly busy: boolean;
  readonly onSubmit: (changes: Partial<JobRequest>) => void;
  readonly children: ReactNode;
}

export function Quote({ script, typed, refusals, busy, onSubmit, children }: Props) {
  // A deadline such as 3h moves with the clock, so the fields are read again at each refresh.
  const period = REFRESH(useOverview());
  const latest = useMemo(() => {
    const { needs, errors } = readNeeds(typed);
    const body = { ...workOf(script), ...needs };
    return { body, valid: Object.keys(errors).length === 0, script, typed };
  }, [script, typed, refusals, period]);
  const settled = useDebounced(latest, TYPING_MS);
  const { body, valid } = settled;
  const { data, error, outdated } = useLive<QuoteAnswer>(
    valid ? 'api/v1/quotes' : undefined,
    NEVER,
    body,
  );
  const quote = valid ? data : undefined;
  const waits = quote?.waits ?? [];
  const behind = valid && (outdated || settled.script !== script || settled.typed !== typed);
  const { tone, text } = verdictOf(
    quote,
    body,
    valid ? error : 'mend the marked field to get a quote',
  );
  return (
    <Card title="Quote">
      <p role="status" className={`notice ${tone}`} aria-busy={behind}>
        {text}
      </p>
      {quote?.refusal && quote.basis && <p className="muted">Based on {quote.basis}.</p>}
      {quote?.refusal && <Offers offers={quote.offers} onSubmit={onSubmit} />}
      {quote && !quote.refusal && <Outline quote={quote} />}
      {waits.length > 0 && <Waits waits={waits} isArray={body.array !== undefined} />}
      {children}
      <button className={quote?.refusal ? undefined : 'primary'} aria-disabled={busy}>
        Submit
      </button>
    </Card>
  );
}

function Outline({ quote }: { quote: QuoteAnswer }) {
  return (
    <Facts
      facts={[
        ['Should start', exactly(quote.expectedStartAt)],
        ['Should finish', exactly(quote.expectedFinishAt)],
        ['Pool', placeOf(quote)],
        ['Should cost', quote.cost && formatCost(quote.cost)],
        ['Odds', chanceText(quote)],
        ['Based on', quote.basis],
        ...quote.partners.map(
          ({ site, expectedFinishAt, price }) =>
            [
              `Offer from ${site}`,
              <>
                finish <When at={expectedFinishAt} />, at {formatNumber(price)} a CPU-hour
              </>,
            ] as const,
        ),
      ]}
    />
  );
}

function verdictOf(quote: QuoteAnswer | undefined, asked: QuoteRequest, problem?: string) {
  if (!quote) return problem ? { tone: 'bad', text: sentence(problem) } : plain('Asking…');
  if (quote.refusal) return { tone: 'bad', text: sentence(quote.refusal) };
  if (quote.promise)
    return { tone: 'good', text: `The deadline can be promised: ${promiseText(quote) ?? ''}.` };
  if (asked.deadline === undefined) return plain('With no deadline, it runs when there is room.');
  const why = !quote.policyPromises
    ? 'this policy makes no promises'
    : asked.limitSeconds === undefined
      ? 'with a time limit, room can be reserved for it'
      : 'the job would run as best effort';
  const late = Date.parse(quote.expectedFinishAt ?? '') > Date.parse(asked.deadline);
  return {
    tone: 'warn',
    text: `The deadline is not promised${late ? ', and should be missed' : ''}: ${why}.`,
  };
}

const plain = (text: string) => ({ tone: '', text });
