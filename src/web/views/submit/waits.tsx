import type { QueueWait } from '../../../api/schemas.ts';
import { FIRST_TASK_TEXT, waitBasisText, waitText } from '../../../api/wait-text.ts';
import { formatSeconds } from '../../../model/units.ts';
import { plural } from '../../../model/words.ts';
import { Table } from '../../parts/table.tsx';
import { placeOf } from '../../words.ts';

/** How long each foreign queue would make the job wait. */
export function Waits({ waits, isArray }: { waits: readonly QueueWait[]; isArray: boolean }) {
  const advice = waits.flatMap((wait) =>
    wait.sooner.map(
      ({ changes, usualSeconds }) =>
        `At ${wait.site}/${wait.pool}, with ${changesText(changes)} it would usually wait ${waitText(usualSeconds)}.`,
    ),
  );
  return (
    <>
      <Table
        rows={waits}
        keyOf={(_, index) => index}
        columns={[
          { name: 'Queue', cell: placeOf },
          { name: 'Usual wait', kind: 'number', cell: (wait) => waitText(wait.usualSeconds) },
          { name: '95% within', kind: 'number', cell: (wait) => waitText(wait.boundSeconds) },
          { name: 'Based on', kind: 'prose', cell: waitBasisText },
        ]}
      />
      {isArray && <p className="muted">{FIRST_TASK_TEXT}</p>}
      {advice.map((text) => (
        <p key={text}>{text}</p>
      ))}
    </>
  );
}

function changesText({ limitSeconds, cpus }: QueueWait['sooner'][number]['changes']): string {
  return [
    limitSeconds !== undefined && `a time limit of ${formatSeconds(limitSeconds)}`,
    cpus !== undefined && plural(cpus, 'CPU'),
  ]
    .filter(Boolean)
    .join(' and ');
}
