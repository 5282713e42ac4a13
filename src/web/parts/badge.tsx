import { isHeld } from '../../api/job-text.ts';
import type { JobState } from '../../model/job.ts';

export interface Look {
  readonly tone: 'muted' | 'accent' | 'good' | 'warn' | 'bad';
  /** So that colour is never the only clue. */
  readonly glyph: string;
}

const STATES: Readonly<Record<JobState, Look>> = {
  queued: { tone: 'muted', glyph: '○' },
  running: { tone: 'accent', glyph: '●' },
  completed: { tone: 'good', glyph: '✓' },
  failed: { tone: 'bad', glyph: '✕' },
  timeout: { tone: 'bad', glyph: '✕' },
  lost: { tone: 'bad', glyph: '✕' },
  rejected: { tone: 'bad', glyph: '✕' },
  cancelled: { tone: 'muted', glyph: '–' },
};

export function Badge({ tone, glyph, text }: Look & { text: string }) {
  return (
    <span className={`badge ${tone}`} data-glyph={glyph}>
      {text}
    </span>
  );
}

export function StateBadge({
  state,
  hold = false,
  skipped = false,
}: {
  state: JobState;
  hold?: boolean;
  skipped?: boolean;
}) {
  const text = isHeld({ state, hold }) ? 'held' : skipped ? 'skipped' : state;
  return <Badge {...STATES[state]} text={text} />;
}
