import icon from './icon.svg';
import { signOut } from './link/link.ts';
import { useStatus } from './link/status.ts';
import { Badge } from './parts/badge.tsx';

interface Props {
  readonly sections: readonly { readonly path: string; readonly name: string }[];
  readonly current: string | undefined;
}

const PHASES = {
  connecting: <Badge tone="muted" glyph="○" text="Connecting" />,
  live: <Badge tone="good" glyph="●" text="Live" />,
  away: <Badge tone="bad" glyph="✕" text="Offline" />,
  'signed-out': null,
};

export function TopBar({ sections, current }: Props) {
  const { phase, overview } = useStatus();
  return (
    <header className="top-bar">
      <span className="brand">
        <img src={icon} alt="" width="22" height="22" />
        Gridlark
      </span>
      {sections.length > 0 && (
        <nav aria-label="Sections">
          {sections.map(({ path, name }) => (
            <a key={path} href={`#/${path}`} aria-current={path === current ? 'page' : undefined}>
              {name}
            </a>
          ))}
        </nav>
      )}
      <div className="account">
        <span role="status">{PHASES[phase]}</span>
        {overview && (
          <>
            <span className="user cut">{overview.user}</span>
            <button className="quiet" onClick={signOut}>
              Sign out
            </button>
          </>
        )}
      </div>
    </header>
  );
}
