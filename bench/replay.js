import { readdirSync } from 'node:fs';
import { dataPath, gridlark, printTable, scratch, whole } from './support.js';

/** Each archive log under `easy`, with its result files written. The median of three runs. */
export default function replay() {
  const rows = readdirSync(dataPath('logs')).map((name) => {
    const run = () =>
      gridlark('simulate', dataPath('logs', name), '--policy', 'easy', '--out', scratch, '--json');
    const { stdout, seconds, megabytes } = [run(), run(), run()].sort(
      (a, b) => a.seconds - b.seconds,
    )[1];
    const { jobs } = JSON.parse(stdout);
    return [
      name.replace(/-\d{4}.*/, ''),
      whole(jobs),
      seconds.toFixed(1),
      whole(jobs / seconds),
      megabytes,
    ];
  });
  printTable(['Log', 'Jobs', 'Seconds', 'Jobs a second', 'Peak MB'], rows);
}
