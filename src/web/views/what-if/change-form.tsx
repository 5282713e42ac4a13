import { useState, type SubmitEvent } from 'react';
import type { WhatIfChoices, WhatIfRequest } from '../../../api/what-if.ts';
import { at } from '../../../model/errors.ts';
import { parseInteger, parseNumber } from '../../../model/units.ts';
import { useOverview } from '../../link/status.ts';
import { Field, TextField } from '../../parts/field.tsx';

interface Props {
  readonly choices: WhatIfChoices;
  readonly busy: boolean;
  /** Is given a reader of the form, which throws if a field is wrong. */
  readonly onReplay: (read: () => WhatIfRequest) => void;
}

export function ChangeForm({ choices, busy, onReplay }: Props) {
  const { sites } = useOverview();
  const [policy, setPolicy] = useState('');
  const [site, setSite] = useState('');
  const [cpus, setCpus] = useState('16');
  const [speed, setSpeed] = useState('1');
  const described = choices.policies.find(({ name }) => name === (policy || choices.policy));

  function submit(event: SubmitEvent) {
    event.preventDefault();
    onReplay(() => ({
      policy: policy || undefined,
      extraPool: site
        ? {
            site,
            cpus: at('CPUs', () => parseInteger(cpus.trim())),
            speed: at('Speed', () => parseNumber(speed.trim())),
          }
        : undefined,
    }));
  }
  return (
    <form className="stack" onSubmit={submit}>
      <Field label="Policy" hint={described?.description}>
        {(ties) => (
          <select {...ties} value={policy} onChange={({ target }) => setPolicy(target.value)}>
            <option value="">{choices.policy}, as now</option>
            {choices.policies
              .filter(({ name }) => name !== choices.policy)
              .map(({ name }) => (
                <option key={name}>{name}</option>
              ))}
          </select>
        )}
      </Field>
      <Field label="One more pool">
        {(ties) => (
          <select {...ties} value={site} onChange={({ target }) => setSite(target.value)}>
            <option value="">None</option>
            {sites.map(({ name }) => (
              <option key={name} value={name}>
                At {name}
              </option>
            ))}
          </select>
        )}
      </Field>
      {site && (
        <div className="fields">
          <TextField label="CPUs" value={cpus} onChange={setCpus} />
          <TextField label="Speed" hint="2 halves a run time." value={speed} onChange={setSpeed} />
        </div>
      )}
      <button className="primary" aria-disabled={busy}>
        Replay
      </button>
    </form>
  );
}
