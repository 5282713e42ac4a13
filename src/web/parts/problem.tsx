import { sentence } from '../words.ts';

export function Problem({ text }: { text: string | null | undefined }) {
  return (
    text && (
      <p role="alert" className="notice bad">
        {sentence(text)}
      </p>
    )
  );
}
