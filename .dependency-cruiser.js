/** What each folder of src/ may import besides itself. The entry points may import anything. */
const MAY_IMPORT = {
  model: [],
  methods: [],
  'job-options': ['model'],
  sbatch: ['model'],
  api: ['job-options', 'model'],
  engine: ['methods', 'model'],
  policies: ['engine', 'methods', 'model'],
  simulator: ['engine', 'methods', 'model'],
  formats: ['sites/kinds', 'sbatch', 'job-options', 'methods', 'model'],
  sites: ['api', 'sbatch', 'model'],
  broker: ['engine', 'sites', 'api', 'sbatch', 'job-options', 'model'],
  wiring: [
    'broker',
    'sites',
    'formats',
    'simulator',
    'simulate',
    'create-policy',
    'policies',
    'engine',
    'methods',
    'api',
    'model',
  ],
  report: ['api', 'model'],
  web: ['report/charts', 'api', 'job-options', 'model'],
  experiments: ['index', 'policies', 'methods', 'model'],
};

export default {
  forbidden: [
    ...Object.entries(MAY_IMPORT).map(([folder, allowed]) => ({
      name: `${folder}-imports`,
      severity: 'error',
      from: { path: `^src/${folder}/` },
      to: { path: '^src/', pathNot: `^src/(${[folder, ...allowed].join('|')})[/.]` },
    })),
    {
      name: 'no-io-in-pure-folders',
      severity: 'error',
      from: { path: '^src/(model|methods|sbatch|engine|policies|simulator)/' },
      to: { dependencyTypes: ['core'] },
    },
    {
      name: 'charts-run-in-a-browser',
      severity: 'error',
      from: { path: '^src/report/charts/' },
      to: { pathNot: '^src/(report/charts|model|api)/|@observablehq/plot' },
    },
    {
      name: 'no-cycles',
      severity: 'error',
      from: {},
      to: { circular: true, viaOnly: { dependencyTypesNot: ['type-only'] } },
    },
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    exclude: { path: '\\.test\\.ts$' },
    tsPreCompilationDeps: true,
  },
};
