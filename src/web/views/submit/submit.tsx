import { useRef, useState, type SubmitEvent } from 'react';
import type { JobReceipt, JobRequest } from '../../../api/schemas.ts';
import { badInput } from '../../../model/errors.ts';
import { useAction } from '../../hooks/use-action.ts';
import { jobHref } from '../../hooks/use-route.ts';
import { hasCode } from '../../link/http.ts';
import { ask } from '../../link/link.ts';
import { useOverview } from '../../link/status.ts';
import { Field } from '../../parts/field.tsx';
import { Page } from '../../parts/page.tsx';
import { Problem } from '../../parts/problem.tsx';
import { NeedFields } from './need-fields.tsx';
import { NEEDS, requireNeeds, workOf, type NeedName, type Typed } from './needs.ts';
import { Quote } from './quote.tsx';

const USUAL: readonly NeedName[] = ['cpus', 'time', 'deadline', 'budget'];
const OTHERS = (Object.keys(NEEDS) as NeedName[]).filter((name) => !USUAL.includes(name));

export function SubmitView() {
  const { isOwner } = useOverview();
  const [script, setScript] = useState('');
  const [typed, setTyped] = useState<Typed>({});
  const [refusals, setRefusals] = useState(0);
  const { busy, error, run, clear } = useAction();
  /** One for each job that the form has described, so that to submit it again queues it only once. */
  const key = useRef<string>(undefined);

  const submit = (changes: Partial<JobRequest> = {}) =>
    run(async () => {
      if (!script.trim()) throw badInput('there is no command to run');
      const body = { ...workOf(script), ...requireNeeds(typed), ...changes };
      const idempotencyKey = (key.current ??= crypto.randomUUID());
      try {
        const { id } = await ask<JobReceipt>('api/v1/jobs', { body, idempotencyKey });
        key.current = undefined;
        location.hash = jobHref(id);
      } catch (failure) {
        if (hasCode(failure, 'unmeetable')) setRefusals(refusals + 1);
        throw failure;
      }
    });
  function onSubmit(event: SubmitEvent) {
    event.preventDefault();
    submit();
  }
  function onChange() {
    key.current = undefined;
    clear();
  }

  return (
    <Page
      title="Submit a job"
      lead="The quote follows as you type. Nothing is held until you submit."
    >
      <form className="columns submit" onSubmit={onSubmit} onChange={onChange}>
        <div className="card stack">
          <Field
            label="Command"
            hint={`It is run by sh -c, so quotes, pipes and variables work. It gets ${isOwner ? 'the broker’s environment' : 'the broker’s PATH'}, and not your terminal’s.`}
          >
            {(ties) => (
              <textarea
                {...ties}
                className="code"
                rows={3}
                required
                spellCheck={false}
                autoCapitalize="off"
                value={script}
                onChange={({ target }) => setScript(target.value)}
              />
            )}
          </Field>
          <NeedFields names={USUAL} typed={typed} onChange={setTyped} />
          <details>
            <summary>More options</summary>
            <NeedFields names={OTHERS} typed={typed} onChange={setTyped} />
          </details>
        </div>
        <Quote busy={busy} script={script} typed={typed} refusals={refusals} onSubmit={submit}>
          <Problem text={problemOf(error)} />
        </Quote>
      </form>
    </Page>
  );
}

function problemOf(error: Error | undefined): string | undefined {
  if (hasCode(error, 'unmeetable')) return 'nothing was queued: those terms were refused';
  if (hasCode(error, 'unreachable'))
    return 'the broker did not answer, so the job may have been queued. Submit the form again as it is: the job will be queued only once';
  return error?.message;
}
