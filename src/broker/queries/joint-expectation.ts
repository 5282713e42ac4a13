import { together, type Expectation } from '../../engine/forecast/expectation.ts';
import { isFinal } from '../../model/job.ts';
import type { Sliced } from '../slices.ts';
import type { Store } from '../store/store.ts';
import type { JobForecasts } from './forecasts.ts';

const MOST_TASKS_FORECAST = 2000;

/** A large array is judged by evenly spaced tasks, with the first and the last. */
export function sampleOf(ids: readonly string[]): string[] {
  const stride = Math.ceil(ids.length / MOST_TASKS_FORECAST);
  return ids.filter((_, index) => index % stride === 0 || index === ids.length - 1);
}

/** When these tasks of an array should start and end. */
export function* jointExpectation(
  ids: readonly string[],
  view: JobForecasts,
  store: Store,
): Sliced<Expectation | undefined> {
  const parts = [];
  for (const id of sampleOf(ids)) {
    const part = view.expected(id);
    // It may have ended since it was read.
    if (part ?? !isFinal(store.job(id)?.state ?? 'completed')) parts.push(part);
    yield 0;
  }
  const whole = together(parts);
  return whole && { ...whole, cost: (whole.cost * ids.length) / parts.length };
}
