import type { JobRequest, CounterOffer } from '../../../api/schemas.ts';
import { promiseText } from '../../../api/job-text.ts';
import { TIME_TO_ANSWER_TEXT } from '../../../api/offers.ts';
import { formatCost } from '../../../model/units.ts';
import { Facts } from '../../parts/facts.tsx';
import { exactly } from '../../parts/when.tsx';
import { placeOf } from '../../words.ts';

interface Props {
  readonly offers: readonly CounterOffer[];
  readonly onSubmit: (changes: Partial<JobRequest>) => void;
}

export function Offers({ offers, onSubmit }: Props) {
  return (
    <>
      {offers.map((offer, index) => {
        const { deadline, budget } = offer.changes;
        return (
          <div key={index} className="offer stack">
            <Facts
              facts={[
                ['New deadline', exactly(deadline)],
                ['Includes', deadline && TIME_TO_ANSWER_TEXT],
                ['New budget', budget !== undefined && String(budget)],
                ['Promise', promiseText(offer)],
                ['Pool', placeOf(offer)],
                ['Should cost', offer.cost && formatCost(offer.cost)],
                ['Based on', offer.basis],
              ]}
            />
            <button type="button" className="primary" onClick={() => onSubmit(offer.changes)}>
              Take offer {index + 1} and submit
            </button>
          </div>
        );
      })}
      <button type="button" onClick={() => onSubmit({ bestEffort: true })}>
        Submit as best effort
      </button>
    </>
  );
}
