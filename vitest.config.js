import { readdirSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { defineConfig } from 'vitest/config';

// Node reads these certificates at every start, and the tests start it hundreds of times.
delete process.env.NODE_EXTRA_CA_CERTS;

const TEST_FILES = ['src/**/*.test.ts', 'test/**/*.test.ts'];

/** The test files that replace a module, and so cannot share a process with others. */
const mocking = ['src', 'test']
  .flatMap((top) => readdirSync(top, { recursive: true }).map((name) => join(top, name)))
  .filter((path) => path.endsWith('.test.ts') && readFileSync(path, 'utf8').includes('vi.mock('));

export default defineConfig({
  test: {
    // `npm run test:slow` runs the tests with this tag, and `npm test` runs all the others.
    tags: [
      {
        name: 'slow',
        description: 'Needs Slurm, sshd, a browser, a mount or reference data, or takes seconds.',
      },
    ],
    projects: [
      // Importing the source again for each file would take longer than most of the tests do.
      {
        extends: true,
        test: { name: 'shared', include: TEST_FILES, exclude: mocking, isolate: false },
      },
      { extends: true, test: { name: 'isolated', include: mocking } },
    ],
    restoreMocks: true,
    unstubEnvs: true,
    // One more than there are cores, because many tests wait for other processes.
    maxWorkers: availableParallelism() + 1,
    // Tests wait on conditions. These bounds only end one that would otherwise hang.
    testTimeout: 180_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 60_000, interval: 25 } },
  },
});
