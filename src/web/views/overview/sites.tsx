import type { SiteStatus } from '../../../api/schemas.ts';
import { formatNumber } from '../../../report/charts/format.ts';
import { useOverview } from '../../link/status.ts';
import { Badge, type Look } from '../../parts/badge.tsx';
import { Card } from '../../parts/card.tsx';
import { When } from '../../parts/when.tsx';
import { sentence } from '../../words.ts';

const HEALTH: Readonly<Record<SiteStatus['state'] | 'draining', Look>> = {
  up: { tone: 'good', glyph: '●' },
  draining: { tone: 'muted', glyph: '–' },
  stale: { tone: 'warn', glyph: '▲' },
  faulty: { tone: 'bad', glyph: '▲' },
  down: { tone: 'bad', glyph: '✕' },
};

export function Sites() {
  return (
    <Card title="Sites">
      <ul className="rows">
        {useOverview().sites.map((site) => (
          <Site key={site.name} site={site} />
        ))}
      </ul>
    </Card>
  );
}

function Site({ site }: { site: SiteStatus }) {
  const health = site.state === 'up' && site.draining ? 'draining' : site.state;
  const notes = [
    site.kind,
    site.load !== null && `load ${Math.round(100 * site.load)}%`,
    site.price > 0 && `${formatNumber(site.price)} a CPU-hour`,
    !site.open && 'closed to you',
  ];
  return (
    <li>
      <div className="spread">
        <b className="cut">{site.name}</b>
        <Badge {...HEALTH[health]} text={health} />
      </div>
      <p className="muted small">{notes.filter(Boolean).join(' · ')}</p>
      {site.problem && <p className="muted small">{sentence(site.problem)}</p>}
      {(site.state === 'stale' || site.state === 'down') && site.reportedAt && (
        <p className="muted small">
          Last heard <When at={site.reportedAt} />.
        </p>
      )}
      {site.pools.map(({ name, cpus, usedCpus, assignedJobs }) => (
        <div key={name} className="pool small">
          <span className="cut">{name}</span>
          <progress max={cpus} value={usedCpus} aria-hidden />
          <span className="muted">
            {formatNumber(usedCpus)} of {formatNumber(cpus)} CPUs
            {assignedJobs > 0 && `, ${formatNumber(assignedJobs)} waiting`}
          </span>
        </div>
      ))}
    </li>
  );
}
