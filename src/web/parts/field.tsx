import { useId, type ReactNode } from 'react';
import { sentence } from '../words.ts';

interface Props {
  readonly label: string;
  readonly hint?: string;
  readonly error?: string;
  /** Is given what ties a control to its label and its hint. */
  readonly children: (ties: {
    id: string;
    'aria-describedby': string;
    'aria-invalid': boolean;
  }) => ReactNode;
}

export function Field({ label, hint, error, children }: Props) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {children({ id, 'aria-describedby': `${id}-hint`, 'aria-invalid': error !== undefined })}
      <small id={`${id}-hint`} className={error ? 'wrong' : 'muted'}>
        {error ? sentence(error) : hint}
      </small>
    </div>
  );
}

interface TextProps extends Omit<Props, 'children'> {
  readonly value: string | undefined;
  readonly placeholder?: string;
  readonly onChange: (value: string) => void;
}

export function TextField({ value = '', placeholder, onChange, ...field }: TextProps) {
  return (
    <Field {...field}>
      {(ties) => (
        <input
          {...ties}
          {...{ value, placeholder }}
          autoComplete="off"
          autoCapitalize="off"
          spellCheck={false}
          onChange={({ target }) => onChange(target.value)}
        />
      )}
    </Field>
  );
}
