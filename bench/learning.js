import { geometricMean, outcomesOf } from './outcomes.js';
import { otherSlices } from './slices.js';
import { printTable, times } from './support.js';

/** `auto` with `learn=on` against `learn=off`. */
export default function learning() {
  const runs = otherSlices().map((log) => {
    const [on, off] = ['on', 'off'].map((learn) => outcomesOf(log, '--set', `learn=${learn}`));
    return { name: log.name, ratios: [on.missed / off.missed, on.slowdown / off.slowdown] };
  });
  const means = [0, 1].map((column) => geometricMean(runs.map(({ ratios }) => ratios[column])));
  printTable(
    ['Log', 'Deadlines missed', 'Bounded slowdown'],
    [...runs, { name: 'geometric mean', ratios: means }].map(({ name, ratios }) => [
      name,
      ...ratios.map(times),
    ]),
  );
}
