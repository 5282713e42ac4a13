import { deadlineLog, geometricMean, outcomesOf, rewritten } from './outcomes.js';
import { otherSlices } from './slices.js';
import { printTable, times, whole } from './support.js';

/** A deadline counts from its job's submission, so it moves with it. */
const spread = (log) =>
  rewritten(log, `${log.name}, spread`, (rows) =>
    rows.map((row) => ({ ...row, submit: 2 * row.submit })),
  );

/** Whether `auto` is anywhere much worse than `edf` or `easy`: as logged, and with arrivals twice as far apart. */
export default function harm() {
  const logs = [...['atlas', 'kth', 'ctc', 'hpc2n'].map(deadlineLog), ...otherSlices()];
  const missRatios = [];
  const rows = logs
    .flatMap((log) => [log, spread(log)])
    .map((log) => {
      const [auto, edf, easy] = ['auto', 'edf', 'easy'].map((policy) =>
        outcomesOf(log, '--policy', policy),
      );
      const outside = [
        auto.missed > 1.1 * edf.missed + auto.jobs.length / 1000 && 'misses',
        auto.slowdown > 1.1 * easy.slowdown && 'slowdown',
        auto.longestWait > 2 * easy.longestWait + 3600 && 'wait',
        auto.seconds > 10 && 'time',
      ];
      // One is added to both, since a log may have no misses.
      missRatios.push((auto.missed + 1) / (edf.missed + 1));
      return [
        log.name,
        `${whole(auto.missed)} / ${whole(edf.missed)}`,
        times(auto.slowdown / easy.slowdown),
        times(auto.longestWait / easy.longestWait),
        auto.seconds.toFixed(1),
        outside.filter(Boolean).join(', '),
      ];
    });
  printTable(
    ['Log', 'Misses, `auto` / `edf`', 'Slowdown', 'Longest wait', 'Seconds', 'Outside the target'],
    [...rows, ['geometric mean', times(geometricMean(missRatios)), '', '', '', '']],
  );
}
