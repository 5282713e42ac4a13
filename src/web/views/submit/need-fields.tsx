import { useDebounced } from '../../hooks/use-debounced.ts';
import { TextField } from '../../parts/field.tsx';
import { NEEDS, readNeeds, type NeedName, type Typed } from './needs.ts';

/** How long typing must pause before a field is checked. */
const TYPING_MS = 500;

interface Props {
  readonly names: readonly NeedName[];
  readonly typed: Typed;
  readonly onChange: (typed: Typed) => void;
}

export function NeedFields({ names, typed, onChange }: Props) {
  const settled = useDebounced(typed, TYPING_MS);
  const { errors } = readNeeds(settled);
  return (
    <div className="fields">
      {names.map((name) => (
        <TextField
          key={name}
          label={NEEDS[name].label}
          hint={NEEDS[name].hint}
          error={settled[name] === typed[name] ? errors[name] : undefined}
          value={typed[name]}
          onChange={(text) => onChange({ ...typed, [name]: text })}
        />
      ))}
    </div>
  );
}
