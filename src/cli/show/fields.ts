/** The lines of `show`. */
import type { ArrayDetail } from '../../api/job-detail.ts';
import { batchJobText, stateText, taskCounts } from '../../api/job-text.ts';
import type { JobDetail } from '../../api/schemas.ts';
import { cpuTimeText, peakMemoryText, suggestionText } from '../../api/usage-text.ts';
import { formatGpus } from '../../model/gpus.ts';
import { isFinal } from '../../model/job.ts';
import { totalOf } from '../../model/total.ts';
import { formatCost, formatSeconds, formatSize, LEAST_COST_SHOWN } from '../../model/units.ts';
import { plural } from '../../model/words.ts';
import {
  chanceText,
  commandLine,
  lateText,
  localTime,
  promiseText,
  riskField,
  runTime,
} from '../output/describe.ts';
import { figure, percent, type Field } from '../output/print.ts';

export function jobFields(job: JobDetail): Field[] {
  const { array } = job;
  const { command, inputs, outputs } = array ?? job;
  const each = (field: keyof JobDetail) => forSome(job, field) || (array ? ' for each task' : '');
  return [
    ['Job', job.id],
    ['Name', job.name],
    ['User', job.user],
    ['State', stateField(job)],
    ['Tasks', tasksField(job)],
    ...(array ? failureFields(job, array) : [['Exit code', job.exitCode] as const]),
    ['Command', commandLine(command)],
    ['Directory', job.directory],
    ['Inputs', commandLine(inputs)],
    ['Outputs', commandLine(outputs)],
    ...placeFields(job),
    ['CPUs', `${job.cpus}${each('cpus')}`],
    ['Nodes', job.nodes > 1 && job.nodes],
    ['Memory', job.memoryBytes > 0 && formatSize(job.memoryBytes) + each('memoryBytes')],
    ['GPUs', job.gpus > 0 && formatGpus(job.gpus, job.gpuType) + each('gpus')],
    ['Features', job.features.join(', ')],
    ['Limit', job.limitSeconds && formatSeconds(job.limitSeconds) + each('limitSeconds')],
    ['At a time', array?.maxRunning && `at most ${plural(array.maxRunning, 'task')}`],
    ['Priority', `${job.priority}${forSome(job, 'priority')}`],
    ...optionFields(job),
    ...timeFields(job),
    ['CPU time', cpuTimeText(job)],
    ['Peak memory', peakMemoryText(job)],
    ['Suggestion', suggestionText(job)],
    ['Budget', job.budget !== null && figure(job.budget) + (array ? ' for all tasks' : '')],
    ['Cost', costField(job)],
    ...attemptFields(job),
  ];
}

function forSome({ array }: JobDetail, field: keyof JobDetail): string {
  return array?.differing.includes(field) ? ' for some tasks; others differ' : '';
}

function stateField(job: JobDetail): string {
  const reason = job.array && isFinal(job.state) ? null : job.reason;
  return stateText(job) + (reason ? ` (${reason})` : '');
}

function tasksField({ tasks, array }: JobDetail): string {
  return taskCounts(tasks ?? {}, array)
    .map(([word, count]) => `${count} ${word}`)
    .join(', ');
}

function failureFields(job: JobDetail, { failures, skippedTasks }: ArrayDetail): Field[] {
  const lines = failures.map(({ state, reason, tasks, firstIds }) => {
    const more = tasks > firstIds.length ? `, and ${tasks - firstIds.length} more` : '';
    return `${tasks} ${state}${reason ? `: ${reason}` : ''} (${firstIds.join(', ')}${more})`;
  });
  const { queued = 0, running = 0, completed = 0 } = job.tasks ?? {};
  const all = totalOf(Object.values(job.tasks ?? {}), (count) => count);
  const listed = totalOf(failures, ({ tasks }) => tasks);
  const rest = all - queued - running - completed - skippedTasks - listed;
  if (rest > 0) lines.push(`${rest} for other reasons`);
  return lines.map((line, index) => [index === 0 ? 'Failures' : '', line]);
}

function placeFields({ array, site, pool, batchJobId, node }: JobDetail): Field[] {
  if (array) {
    const places = array.places.map((at) => `${at.site}/${at.pool} (${plural(at.tasks, 'task')})`);
    return [['Places', places.join(', ')]];
  }
  return [
    ['Place', site && `${site}/${pool ?? ''}`],
    ['Slurm job', batchJobId],
    ['Node', node],
  ];
}

/** A broker of an earlier release leaves out most of these. */
function optionFields(job: Partial<JobDetail>): Field[] {
  const { signal, graceSeconds, continues, row } = job;
  const values = Object.entries(row ?? {}).map(([key, value]) => `${key}=${commandLine([value])}`);
  return [
    ['Retries', job.retries !== 0 && job.retries],
    ['Signal', signal && `${signal.name}, ${formatSeconds(signal.secondsBefore)} before the limit`],
    ['Grace', typeof graceSeconds === 'number' && formatSeconds(graceSeconds)],
    ['Continues', continues ? `up to ${plural(continues, 'time')} after its limit` : null],
    ['Variables', job.env?.join(', ')],
    ['Setup', job.setup],
    ['Row', values.join(' ')],
    ['After', job.after?.join(', ')],
    ['After any end', job.afterAny?.join(', ')],
    ['After failure', job.afterFailure?.join(', ')],
    ['After each task', job.afterEach?.join(', ')],
  ];
}

function timeFields(job: JobDetail): Field[] {
  const { deadline, asked, array } = job;
  const times = array?.runSeconds;
  return [
    ['Deadline', deadline && `${localTime(deadline)}${forSome(job, 'deadline')}`],
    ['Deadline asked', asked?.deadline !== deadline && localTime(asked?.deadline ?? null)],
    ['Promise', promiseText(job)],
    ['Odds', chanceText(job)],
    riskField(job),
    ['Submitted', localTime(job.submittedAt)],
    ['Expected start', localTime(job.expectedStartAt)],
    ['Expected finish', localTime(job.expectedFinishAt)],
    ['Based on', job.basis],
    ['Started', localTime(job.startedAt)],
    ['Finished', localTime(job.finishedAt)],
    ['Ended', lateText(job)],
    [array ? 'Elapsed' : 'Run time', runTime(job)],
    [
      'Run times',
      times &&
        `${formatSeconds(times.least)} to ${formatSeconds(times.most)}, median ${formatSeconds(times.median)}`,
    ],
  ];
}

function costField({ cost, budget }: JobDetail): string | false {
  if (budget && cost > 0) return `${formatCost(cost)} (${percent(cost / budget)} of the budget)`;
  return cost >= LEAST_COST_SHOWN && formatCost(cost);
}

function attemptFields({ attempts, site: presentSite, state }: JobDetail): Field[] {
  const latest = attempts.at(-1);
  return [
    ...(attempts.length > 1 || presentSite === null ? attempts : []).map(
      ({ number, site, outcome, reason, ...attempt }): Field => [
        `Attempt ${number}`,
        `${outcome ?? state} at ${[site, batchJobText(attempt)].filter(Boolean).join(', ')}${reason ? ` (${reason})` : ''}`,
      ],
    ),
    ['Output', latest?.stdoutPath],
    ['Errors', latest?.stderrPath],
  ];
}
