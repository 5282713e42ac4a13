// Takes the figures in docs/performance.md: all of them, or those named after `npm run bench --`.
// Each `--peer 'name=command {log}'` is another program to time beside Gridlark.
// `large` takes `--case NAME`, `--timeout SECONDS`, and `--checkout DIRECTORY` to measure another build.
// `grid` takes `--case NAME` too, and `queries` takes `--checkout`.
import { parseArgs } from 'node:util';

const BENCHMARKS = [
  'replay',
  'scale',
  'launch',
  'submit',
  'broker',
  'auto',
  'harm',
  'odds',
  'grid',
  'learning',
  'policies',
  'plan',
  'waits',
  'queries',
  'dashboard',
  'large',
];

const { values, positionals: asked } = parseArgs({
  options: {
    peer: { type: 'string', multiple: true, default: [] },
    case: { type: 'string', multiple: true, default: [] },
    timeout: { type: 'string', default: '90' },
    checkout: { type: 'string', default: '.' },
  },
  allowPositionals: true,
});
const peers = values.peer.map(parsePeer);
if (!asked.every((name) => BENCHMARKS.includes(name)))
  throw new Error(`Choose from: ${BENCHMARKS.join(', ')}`);

for (const name of asked.length > 0 ? asked : BENCHMARKS) {
  console.log(`\n${name}\n`);
  await (await import(`./${name}.js`)).default({ ...values, peers });
}

function parsePeer(text) {
  const [, name, command] = /^([^=]+)=(.+)$/s.exec(text) ?? [];
  if (!command) throw new Error(`Write a peer as name=command, not as "${text}".`);
  return { name, command };
}
