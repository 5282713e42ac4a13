import { deadlineLog, geometricMean, outcomesOf, percent, rewritten } from './outcomes.js';
import { printTable, times } from './support.js';

const LOGS = ['kth', 'ctc', 'hpc2n'].map(deadlineLog);

/** @param columns each a title, and either a field to show as a share or one to show against EASY. */
function table(logs, columns) {
  const easy = logs.map((log) => outcomesOf(log, '--policy', 'easy'));
  const runs = logs.map((log) => outcomesOf(log));
  const ratios = (field) => runs.map((run, index) => run[field] / easy[index][field]);
  const cells = (index) =>
    columns.map(({ share, ratio }) =>
      share ? percent(runs[index][share]) : times(ratios(ratio)[index]),
    );
  const means = columns.map(({ ratio }) => (ratio ? times(geometricMean(ratios(ratio))) : ''));
  printTable(
    ['Log', ...columns.map(({ title }) => title), 'Seconds'],
    [
      ...logs.map(({ name }, index) => [name, ...cells(index), runs[index].seconds.toFixed(1)]),
      ['geometric mean', ...means, ''],
    ],
  );
}

/** `auto` against `easy`, with deadlines and without. */
export default function auto() {
  const longestWait = { title: 'Longest wait', ratio: 'longestWait' };
  table(LOGS, [
    { title: 'Promised', share: 'promised' },
    { title: 'Firm kept', share: 'firmKept' },
    { title: 'All kept', share: 'kept' },
    { title: 'Deadlines missed', ratio: 'missed' },
    { title: 'CPU-hours on time', ratio: 'onTimeWork' },
    longestWait,
  ]);
  console.log();
  const withoutDeadlines = (log) =>
    rewritten(log, log.name, (rows) => rows.map((row) => ({ ...row, deadline: '' })));
  table(LOGS.map(withoutDeadlines), [
    { title: 'Bounded slowdown', ratio: 'slowdown' },
    longestWait,
  ]);
}
