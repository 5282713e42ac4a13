import { Page } from '../parts/page.tsx';
import { Problem } from '../parts/problem.tsx';

export function SignedOut({ why }: { why: string | undefined }) {
  return (
    <div className="card stack signed-out">
      <Page title="Sign in from a terminal" />
      <Problem text={why} />
      <p>This command opens the dashboard, signed in as you:</p>
      <pre className="code">gridlark open</pre>
      <p className="muted">
        A member first sets <code>GRIDLARK_URL</code> and <code>GRIDLARK_TOKEN</code>. If this
        browser is on another machine, add <code>--print</code> and paste the link here.
      </p>
    </div>
  );
}
