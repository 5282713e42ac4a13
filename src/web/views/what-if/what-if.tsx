import { useEffect, useRef, useState } from 'react';
import type { WhatIfAnswer, WhatIfChoices, WhatIfRequest } from '../../../api/what-if.ts';
import { useAction } from '../../hooks/use-action.ts';
import { useLive, type RefreshKey } from '../../hooks/use-live.ts';
import { ask, request } from '../../link/link.ts';
import { useOverview } from '../../link/status.ts';
import { Card } from '../../parts/card.tsx';
import { Empty } from '../../parts/empty.tsx';
import { Page } from '../../parts/page.tsx';
import { Problem } from '../../parts/problem.tsx';
import { ChangeForm } from './change-form.tsx';
import { Outcomes } from './outcomes.tsx';

const WHEN_POLICY_CHANGES: RefreshKey = ({ policy }) => policy;

export function WhatIfView() {
  const { isOwner } = useOverview();
  const download = useAction();
  return (
    <Page
      title="What if"
      lead="Replay the jobs that have run here, under another policy or with one more pool."
      actions={
        <button aria-disabled={download.busy} onClick={() => download.run(saveHistory)}>
          Download history
        </button>
      }
    >
      <Problem text={download.error?.message} />
      {isOwner ? (
        <Replay />
      ) : (
        <Card title="For the owner">
          <Empty>
            A replay needs everyone’s jobs. You can download your own, and replay them with{' '}
            <code>gridlark compare</code>.
          </Empty>
        </Card>
      )}
    </Page>
  );
}

function Replay() {
  const choices = useLive<WhatIfChoices>('api/v1/what-if', WHEN_POLICY_CHANGES);
  const [result, setResult] = useState<{ change: WhatIfRequest; answer: WhatIfAnswer }>();
  const { busy, error, run } = useAction();
  // Leaving the page frees the broker's thread.
  const replaying = useRef<AbortController>(undefined);
  useEffect(() => () => replaying.current?.abort(), []);

  const replay = (read: () => WhatIfRequest) =>
    run(async () => {
      setResult(undefined);
      const change = read();
      const { signal } = (replaying.current = new AbortController());
      setResult({
        change,
        answer: await ask<WhatIfAnswer>('api/v1/what-if', { body: change, signal }),
      });
    });

  return (
    <div className="columns aside-first">
      <Card title="Change">
        <Problem text={choices.error} />
        {choices.data && <ChangeForm choices={choices.data} busy={busy} onReplay={replay} />}
      </Card>
      <Card title="Outcome">
        <Problem text={error?.message} />
        <Outcomes result={result} busy={busy} />
      </Card>
    </div>
  );
}

/** A link cannot carry the session, so the file comes by way of memory. */
async function saveHistory(): Promise<void> {
  const href = URL.createObjectURL(await (await request('api/v1/history')).blob());
  Object.assign(document.createElement('a'), { href, download: 'history.csv' }).click();
  URL.revokeObjectURL(href);
}
