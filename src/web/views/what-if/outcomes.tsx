import type { WhatIfAnswer, WhatIfOutcome, WhatIfRequest } from '../../../api/what-if.ts';
import { formatCost, formatSeconds } from '../../../model/units.ts';
import { plural } from '../../../model/words.ts';
import { formatNumber, formatShare } from '../../../report/charts/format.ts';
import { Table } from '../../parts/table.tsx';
import { sentence } from '../../words.ts';

interface Result {
  readonly change: WhatIfRequest;
  readonly answer: WhatIfAnswer;
}

const MEASURES: readonly (readonly [string, (outcome: WhatIfOutcome) => string])[] = [
  ['Jobs', ({ jobs }) => formatNumber(jobs)],
  ['Mean wait', ({ meanWait }) => formatSeconds(meanWait)],
  ['99th percentile wait', ({ p99Wait }) => formatSeconds(p99Wait)],
  ['Longest wait', ({ maxWait }) => formatSeconds(maxWait)],
  ['Mean bounded slowdown', (outcome) => formatNumber(outcome.meanBoundedSlowdown)],
  [
    'Deadlines missed',
    ({ deadlines: { missed, total } }) => `${formatNumber(missed)} of ${formatNumber(total)}`,
  ],
  ['Makespan', ({ makespan }) => formatSeconds(makespan)],
  ['Utilisation', ({ utilisation }) => formatShare(utilisation)],
  ['Cost', ({ cost }) => formatCost(cost)],
];

export function Outcomes({ result, busy }: { result: Result | undefined; busy: boolean }) {
  const waiting = busy ? 'Replaying…' : 'Choose a change, and replay. Real jobs are not affected.';
  return (
    <>
      <p role="status" className={result ? 'answer' : 'empty'}>
        {result ? headline(result) : waiting}
      </p>
      {result && <Figures answer={result.answer} />}
    </>
  );
}

function Figures({ answer: { recorded, replayed, changed, caveats } }: Pick<Result, 'answer'>) {
  return (
    <>
      <Table
        rows={MEASURES}
        keyOf={([name]) => name}
        columns={[
          { name: 'Measure', kind: 'prose', cell: ([name]) => name },
          { name: 'As it happened', kind: 'number', cell: ([, of]) => of(recorded) },
          { name: 'Replayed as it is', kind: 'number', cell: ([, of]) => of(replayed) },
          { name: 'With the change', kind: 'number', cell: ([, of]) => <b>{of(changed)}</b> },
        ]}
      />
      <p className="muted small">
        Compare the last two columns, which are both replays. {caveats.map(sentence).join(' ')}
      </p>
    </>
  );
}

function headline({
  change: { policy, extraPool },
  answer: { replayed, changed },
}: Result): string {
  const changes = [
    policy && `under ${policy}`,
    extraPool && `with ${plural(extraPool.cpus, 'more CPU')} at ${extraPool.site}`,
  ].filter(Boolean);
  const moves = (measure: 'meanWait' | 'maxWait') => {
    const [before, after] = [formatSeconds(replayed[measure]), formatSeconds(changed[measure])];
    if (before === after) return `stays at ${before}`;
    return `${changed[measure] < replayed[measure] ? 'falls' : 'rises'} from ${before} to ${after}`;
  };
  return sentence(
    `${changes.join(' and ') || 'with no change'}, the mean wait ${moves('meanWait')}, and the longest ${moves('maxWait')}`,
  );
}
