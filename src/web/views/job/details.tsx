import type { JobSheet } from '../../../api/dashboard.ts';
import { chanceText, commandLine, promiseText } from '../../../api/job-text.ts';
import { cpuTimeText, peakMemoryText, suggestionText } from '../../../api/usage-text.ts';
import { formatCost, formatSeconds, formatSize } from '../../../model/units.ts';
import { plural, listSome } from '../../../model/words.ts';
import { formatNumber } from '../../../report/charts/format.ts';
import { jobHref } from '../../hooks/use-route.ts';
import { Card } from '../../parts/card.tsx';
import { Facts } from '../../parts/facts.tsx';
import { exactly, RunTime } from '../../parts/when.tsx';
import { placeOf } from '../../words.ts';

export function Details({ job }: { job: JobSheet }) {
  const needs = [
    plural(job.cpus, 'CPU'),
    job.nodes > 1 && plural(job.nodes, 'node'),
    job.memoryBytes > 0 && `${formatSize(job.memoryBytes)} of memory`,
    job.gpus > 0 && plural(job.gpus, job.gpuType ? `${job.gpuType} GPU` : 'GPU'),
    ...job.features,
  ];
  const { command, inputs, outputs } = job.array ?? job;
  const places = job.array?.places.map(placeOf).join(', ');
  return (
    <Card title="Details" aside={job.sample && `Task ${job.sample}`}>
      <pre className="code command" tabIndex={0} role="group" aria-label="Command">
        {commandLine(command)}
      </pre>
      <Facts
        facts={[
          ['User', job.user],
          ['Directory', job.directory],
          ['Needs', needs.filter(Boolean).join(', ')],
          ['Time limit', job.limitSeconds && formatSeconds(job.limitSeconds)],
          ['Priority', String(job.priority)],
          ['After', links(job.after)],
          ['After any end of', links(job.afterAny)],
          ['After failure of', links(job.afterFailure)],
          ['After each task of', links(job.afterEach)],
          ['Variables', job.env.join(', ')],
          ['Setup', job.setup],
          ['Inputs', listSome(inputs)],
          ['Outputs', listSome(outputs)],
          ['Pool', places ?? placeOf(job)],
          ['Submitted', exactly(job.submittedAt)],
          ['Started', exactly(job.startedAt)],
          ['Should start', exactly(job.expectedStartAt)],
          ['Should finish', exactly(job.expectedFinishAt)],
          ['Based on', job.basis],
          ['Finished', exactly(job.finishedAt)],
          ['Run time', job.startedAt && <RunTime {...job} />],
          ['CPU time', cpuTimeText(job)],
          ['Peak memory', peakMemoryText(job)],
          ['Suggestion', suggestionText(job)],
          ['Deadline', exactly(job.deadline)],
          ['First asked for', job.asked?.deadline !== job.deadline && exactly(job.asked?.deadline)],
          ['Promise', job.deadline && (promiseText(job) ?? 'none')],
          ['Odds', chanceText(job)],
          ['Budget', job.budget !== null && formatNumber(job.budget)],
          ['Cost', job.cost > 0 && formatCost(job.cost)],
          ['Exit code', !job.array && job.exitCode !== null && String(job.exitCode)],
        ]}
      />
    </Card>
  );
}

function links(ids: readonly string[]) {
  if (ids.length === 0) return null;
  return ids.map((id) => (
    <span key={id}>
      <a href={jobHref(id)}>{id}</a>{' '}
    </span>
  ));
}
