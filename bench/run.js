// Takes the figures in docs/performance.md: all of them, or those named after `npm run bench --`.
// Each `--peer 'name=command {log}'` is another program to time beside Gridlark.
import { parseArgs } from 'node:util';

const BENCHMARKS = [
  'replay',
  'scale',
  'launch',
  'submit',
  'broker',
  'auto',
  'policies',
  'plan',
  'dashboard',
];

const { values, positionals: asked } = parseArgs({
  options: { peer: { type: 'string', multiple: true, default: [] } },
  allowPositionals: true,
});
const peers = values.peer.map(parsePeer);
if (!asked.every((name) => BENCHMARKS.includes(name)))
  throw new Error(`Choose from: ${BENCHMARKS.join(', ')}`);

for (const name of asked.length > 0 ? asked : BENCHMARKS) {
  console.log(`\n${name}\n`);
  await (await import(`./${name}.js`)).default({ peers });
}

function parsePeer(text) {
  const [, name, command] = /^([^=]+)=(.+)$/s.exec(text) ?? [];
  if (!command) throw new Error(`Write a peer as name=command, not as "${text}".`);
  return { name, command };
}
