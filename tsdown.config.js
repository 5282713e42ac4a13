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
  'fastify-type-provider-zod',
  'ml-kmeans',
  'ml-matrix',
  'p-limit',
  'pure-rand',
  'simple-statistics',
  'string-width',
  'tinyqueue',
  'yaml',
  'zod',
];

export default defineConfig({
  platform: 'node',
  target: 'node20.19',
  fixedExtension: false,
  deps: {
    // The declarations go on importing zod's types.
    alwaysBundle: (id, importer) =>
      !importer?.endsWith('.d.ts') && BUNDLED.some((name) => `${id}/`.startsWith(`${name}/`)),
  },
  entry: {
    index: 'src/index.ts',
    cli: 'src/cli/main.ts',
    cancel: 'src/cli/snakemake/cancel.ts',
    'policy-worker': 'src/wiring/workers/policy.ts',
    'body-worker': 'src/wiring/workers/body.ts',
    'quote-worker': 'src/wiring/workers/quote.ts',
    'history-worker': 'src/wiring/workers/history.ts',
    'compare-worker': 'src/cli/compare/worker.ts',
    keeper: 'src/sites/local/keeper.ts',
  },
  copy: ['src/sites/local/launcher.pl'],
  plugins: [bundledLicenses()],
  dts: { entry: 'src/index.ts' },
});
