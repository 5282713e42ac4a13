import { defineConfig } from 'tsdown';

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
  dts: { entry: 'src/index.ts' },
});
