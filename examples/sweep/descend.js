// Finds the least value of (x - 3)² by gradient descent. It fails if the rate is too high to converge.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';

const [rate, steps, path] = process.argv.slice(2);
let x = 0;
for (let step = 0; step < Number(steps); step++) x -= Number(rate) * 2 * (x - 3);
if (Math.abs(x - 3) > 1) {
  console.error(`it did not converge at a rate of ${rate}`);
  process.exit(1);
}
mkdirSync(dirname(path), { recursive: true });
writeFileSync(path, `${x.toFixed(3)}\n`);
