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

/**
 * Node loads each file in about half a millisecond, so the small modules that many commands share go in three files.
 * A group also takes what its modules import, unless an earlier group has it.
 */
const SHARED = [
  { name: 'model', test: /(src\/model\/[\w-]+\.ts|package\.json)$/ },
  { name: 'client', test: /src\/api\/(client|job-text)\.ts$/ },
  {
    name: 'commands',
    test: /src\/cli\/(submit\/(context|quote-text)|flags\/job-request|wait\/[\w-]+)\.ts$/,
  },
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
  outputOptions: { codeSplitting: { groups: SHARED } },
  copy: ['src/sites/supervisor/perl', 'src/broker/scripts/programs', 'src/broker/terminal/*.pl'],
  plugins: [bundledLicenses()],
  dts: { entry: 'src/index.ts' },
});
