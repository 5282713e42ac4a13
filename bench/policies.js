import { dataPath, gridlark, printTable, whole } from './support.js';

/** Every policy on three real clusters' logs, joined as one grid. */
export default function policies() {
  const input = [
    dataPath('deadlines/three-sites.csv.gz'),
    '--grid',
    dataPath('deadlines/three-sites.yaml'),
  ];
  const runs = JSON.parse(gridlark('policies', '--json').stdout).map(({ name }) => {
    const { stdout, seconds } = gridlark('simulate', ...input, '--policy', name, '--json');
    return { ...JSON.parse(stdout), seconds };
  });
  runs.sort((a, b) => a.deadlines.missed - b.deadlines.missed);
  printTable(
    ['Policy', 'Deadlines missed', 'Bounded slowdown', 'Longest wait, hours', 'Cost', 'Seconds'],
    runs.map(({ policy, deadlines, meanBoundedSlowdown, maxWait, cost, seconds }) => [
      `\`${policy}\``,
      `${((100 * deadlines.missed) / deadlines.total).toFixed(2)}%`,
      meanBoundedSlowdown.toFixed(1),
      whole(maxWait / 3600),
      whole(cost),
      seconds.toFixed(1),
    ]),
  );
}
