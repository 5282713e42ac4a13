import { totalOf } from '../../../model/total.ts';
import { formatNumber } from '../../../report/charts/format.ts';
import { useOverview } from '../../link/status.ts';

const TILES = [
  { state: 'running', name: 'Running' },
  { state: 'queued', name: 'Queued' },
  { state: 'completed', name: 'Completed' },
] as const;

export function Tiles() {
  const { counts, sites } = useOverview();
  const pools = sites.flatMap((site) => site.pools);
  const sum = (field: 'cpus' | 'usedCpus') => formatNumber(totalOf(pools, (pool) => pool[field]));
  return (
    <div className="tiles">
      {TILES.map(({ state, name }) => (
        <a key={state} className="card" href={`#/jobs?state=${state}`}>
          {name} <b>{formatNumber(counts[state])}</b>
        </a>
      ))}
      <div className="card">
        CPUs in use{' '}
        <b>
          {sum('usedCpus')} <small>of {sum('cpus')}</small>
        </b>
      </div>
    </div>
  );
}
