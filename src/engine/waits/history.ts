import type { ListedJob } from '../../model/reports.ts';
import { eventsOf, inOrder } from './events.ts';
import type { WaitForecast } from './forecast.ts';
import type { WaitModel } from './wait-model.ts';

/** Shows a model past jobs in order of time. Yields each job with the forecast that was made at its submission. */
export function* walkHistory(
  model: WaitModel,
  jobs: readonly ListedJob[],
): Generator<{ job: ListedJob; forecast: WaitForecast }> {
  for (const { type, atMs, job } of inOrder(jobs.flatMap((job) => eventsOf(job, job.submitMs)))) {
    if (type === 'submit') yield { job, forecast: model.onSubmit(job) };
    else if (type === 'start') model.onStart(job.id, atMs);
    else model.onEnd(job.id, atMs);
  }
}
