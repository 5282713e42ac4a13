import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { dataPath, gridlark, medianRuns, printTable, scratch, times, whole } from './support.js';

const ROUNDS = 7;

/** Each archive log under `easy`, without result files and with them, beside each peer that takes a `{log}`. */
export default function replay({ peers }) {
  const rivals = peers.filter(({ command }) => command.includes('{log}'));
  const rows = readdirSync(dataPath('logs')).map((name) => {
    const log = dataPath('logs', name);
    const command = ['simulate', log, '--policy', 'easy', '--json'];
    const [bare, written, ...theirs] = medianRuns(
      [
        () => gridlark(...command),
        () => gridlark(...command, '--out', scratch),
        ...rivals.map((peer) => () => runPeer(peer, log)),
      ],
      ROUNDS,
    );
    const ours = [bare.seconds, written.seconds];
    return [
      name.replace(/-\d{4}.*/, ''),
      whole(JSON.parse(bare.stdout).jobs),
      ...ours.map((seconds) => seconds.toFixed(2)),
      written.megabytes,
      ...theirs.flatMap((peer) =>
        peer.failed
          ? ['failed', '', '']
          : [peer.seconds.toFixed(2), ...ours.map((seconds) => times(seconds / peer.seconds))],
      ),
    ];
  });
  const against = rivals.flatMap(({ name }) => [
    `${name}, seconds`,
    `Against ${name}`,
    'With files',
  ]);
  printTable(['Log', 'Jobs', 'Seconds', 'With files', 'Peak MB', ...against], rows);
}

function runPeer({ name, command }, log) {
  const begun = performance.now();
  const { status } = spawnSync('sh', ['-c', command.replaceAll('{log}', '"$1"'), name, log], {
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  return { failed: status !== 0, seconds: (performance.now() - begun) / 1000 };
}
