// What one `gridlark submit` costs, beside a Node that does nothing. It needs no data.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { CLI, medianRuns, printTable, scratch, serve, times } from './support.js';

const ROUNDS = 51;

export default async function submit() {
  // Node would read those certificates at every start, which flatters the ratio.
  const env = {
    ...process.env,
    NODE_EXTRA_CA_CERTS: undefined,
    GRIDLARK_HOME: join(scratch, 'submit'),
  };
  const timed =
    (name, ...args) =>
    () => {
      const begun = performance.now();
      execFileSync(process.execPath, args, { env });
      return { name, seconds: (performance.now() - begun) / 1000 };
    };
  const broker = await serve(['--cpus', '2'], env);
  try {
    const runs = medianRuns(
      [
        timed('node -e 0', '-e', '0'),
        timed('gridlark submit -- true', CLI, 'submit', '--', 'true'),
      ],
      ROUNDS,
    );
    printTable(
      ['Command', 'Milliseconds', 'Against Node alone'],
      runs.map(({ name, seconds }) => [
        name,
        (1000 * seconds).toFixed(1),
        times(seconds / runs[0].seconds),
      ]),
    );
  } finally {
    broker.kill();
    await once(broker, 'exit');
  }
}
