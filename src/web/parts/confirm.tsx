import { useEffect, useId, useRef, type ReactNode, type SubmitEvent } from 'react';
import { useAction } from '../hooks/use-action.ts';
import { Problem } from './problem.tsx';

export interface Closing {
  /** Hears whether the action was taken. */
  readonly onClose: (done: boolean) => void;
}

interface Props extends Closing {
  readonly question: string;
  readonly yes: string;
  readonly no: string;
  readonly harmful?: boolean;
  readonly action: () => Promise<unknown>;
  readonly children: ReactNode;
}

/** A modal question. It stays open, with the reason, if its action fails. */
export function Confirm({ question, yes, no, harmful, action, onClose, children }: Props) {
  const id = useId();
  const dialog = useRef<HTMLDialogElement>(null);
  const { busy, error, run } = useAction();
  useEffect(() => dialog.current?.showModal(), []);

  function submit(event: SubmitEvent) {
    event.preventDefault();
    run(async () => {
      await action();
      dialog.current?.close('done');
    });
  }
  return (
    <dialog
      ref={dialog}
      aria-labelledby={id}
      onClose={({ currentTarget }) => onClose(currentTarget.returnValue === 'done')}
    >
      <form className="stack" onSubmit={submit}>
        <h2 id={id}>{question}</h2>
        {children}
        <Problem text={error?.message} />
        <div className="actions">
          <button type="button" onClick={() => dialog.current?.close()}>
            {no}
          </button>
          <button className={harmful ? 'harmful' : 'primary'} aria-disabled={busy}>
            {yes}
          </button>
        </div>
      </form>
    </dialog>
  );
}
