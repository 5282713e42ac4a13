import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { dataPath, gridlark, medianRuns, printTable, scratch, times, whole } from './support.js';

/** Each archive log under `easy`, with its result files written, beside each peer that takes a `{log}`. */
export default function replay({ peers }) {
  const rivals = peers.filter(({ command }) => command.includes('{log}'));
  const rows = readdirSync(dataPath('logs')).map((name) => {
    const log = dataPath('logs', name);
    const [{ stdout, seconds, megabytes }, ...theirs] = medianRuns([
      () => gridlark('simulate', log, '--policy', 'easy', '--out', scratch, '--json'),
      ...rivals.map((peer) => () => runPeer(peer, log)),
    ]);
    const { jobs } = JSON.parse(stdout);
    return [
      name.replace(/-\d{4}.*/, ''),
      whole(jobs),
      seconds.toFixed(2),
      whole(jobs / seconds),
      megabytes,
      ...theirs.flatMap((peer) =>
        peer.failed ? ['failed', ''] : [peer.seconds.toFixed(2), times(seconds / peer.seconds)],
      ),
    ];
  });
  const against = rivals.flatMap(({ name }) => [`${name}, seconds`, `Against ${name}`]);
  printTable(['Log', 'Jobs', 'Seconds', 'Jobs a second', 'Peak MB', ...against], rows);
}

function runPeer({ name, command }, log) {
  const begun = performance.now();
  const { status } = spawnSync('sh', ['-c', command.replaceAll('{log}', '"$1"'), name, log], {
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  return { failed: status !== 0, seconds: (performance.now() - begun) / 1000 };
}
