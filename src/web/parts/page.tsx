import { useEffect, type ReactNode } from 'react';

interface Props {
  readonly title: string;
  readonly lead?: ReactNode;
  readonly actions?: ReactNode;
  readonly children?: ReactNode;
}

export function focusHeading(): void {
  document.querySelector('h1')?.focus({ preventScroll: true });
}

/** Takes the focus when it appears, as a page that had been loaded would. */
export function Page({ title, lead, actions, children }: Props) {
  useEffect(() => {
    document.title = `${title} · Gridlark`;
  }, [title]);
  useEffect(() => {
    scrollTo(0, 0);
    focusHeading();
  }, []);
  return (
    <>
      <div className="page-head">
        <div>
          <h1 tabIndex={-1}>{title}</h1>
          {lead && <p className="muted">{lead}</p>}
        </div>
        {actions && <div className="actions">{actions}</div>}
      </div>
      {children}
    </>
  );
}
