import { defineConfig } from 'tsdown';
import { bundledLicenses } from './scripts/bundled-licenses.js';

/** Short commands load these. Unbundled they are hundreds of files, most of them unused. */
const BUNDLED = [
  '@exodus/bytes',
  '@observablehq/plot',
  'cli-progress',
  'commander',
  'csv-parse',
  'csv-stringify',
  'ml-kmeans',
  'ml-matrix',
  'pure-rand',
  'simple-statistics',
  'string-width',
  'yaml',
];

/** Each file costs `submit` a millisecond, so what it loads is gathered into few. A group takes in its imports. */
const CHUNKS = [
  { name: 'units', test: /(src\/model\/(units|job)\.ts|package\.json)$/ },
  { name: 'client', test: /src\/api\/client\.ts$/ },
  { name: 'submit', test: /src\/cli\/commands\/submit\.ts$/ },
];

export default defineConfig({
  entry: {
    index: 'src/index.ts',
    cli: 'src/cli/main.ts',
    cancel: 'src/cli/snakemake/cancel.ts',
    'policy-worker': 'src/cli/policy-worker.ts',
    'compare-worker': 'src/cli/compare/worker.ts',
    'history-worker': 'src/cli/history/worker.ts',
    keeper: 'src/sites/local/keeper.ts',
  },
  platform: 'node',
  target: 'node20.19',
  fixedExtension: false,
  deps: { alwaysBundle: BUNDLED.map((name) => new RegExp(`^${name}(/|$)`)) },
  outputOptions: { codeSplitting: { groups: CHUNKS } },
  plugins: [bundledLicenses()],
  dts: { entry: 'src/index.ts' },
});
