/** What policies remember for `Policy.insight`. None of it is read when they decide. */
import type { Policy } from '../../engine/policy.ts';
import type { Solution } from '../../methods/assignment/problem.ts';
import type { ChoiceHistory, Convergence, Insight } from '../../model/results.ts';
import { SECOND_MS } from '../../model/units.ts';
import type { PolicyDefinition } from '../definition.ts';

const MOST_SPANS = 128;

/** Counts jobs by span of time and by the option chosen for them. When there are too many spans, pairs are merged. */
export class ChoiceLog {
  private readonly options: ChoiceHistory['options'];
  private fromMs: number | undefined;
  private stepMs = SECOND_MS;
  private spans: number[][] = [];

  constructor(options: ChoiceHistory['options']) {
    this.options = options.map(({ name, description }) => ({ name, description }));
  }

  add(nowMs: number, option: string, jobs: number): void {
    if (jobs === 0) return;
    // A live clock may be set back.
    const sinceMs = Math.max(0, nowMs - (this.fromMs ??= nowMs));
    while (sinceMs >= MOST_SPANS * this.stepMs) this.merge();
    const span = Math.floor(sinceMs / this.stepMs);
    while (this.spans.length <= span) this.spans.push(this.options.map(() => 0));
    this.spans[span]![this.options.findIndex(({ name }) => name === option)]! += jobs;
  }

  insight(): Insight {
    const { options, fromMs, stepMs, spans } = this;
    if (fromMs === undefined) return {};
    return { choices: { options, fromMs, stepMs, jobs: spans.map((span) => [...span]) } };
  }

  private merge(): void {
    this.stepMs *= 2;
    this.spans = this.spans.flatMap((span, index, all) =>
      index % 2 === 0 ? [span.map((jobs, option) => jobs + (all[index + 1]?.[option] ?? 0))] : [],
    );
  }
}

/** Keeps the progress of the search for the largest batch. Most batches are too small to show anything. */
export class LargestSearch {
  private search: Convergence | undefined;

  see({ machineOf, curves }: Solution): void {
    if (curves && machineOf.length > (this.search?.jobs ?? 0))
      this.search = { jobs: machineOf.length, curves };
  }

  insight(): Insight {
    return this.search ? { search: this.search } : {};
  }
}

/** Wraps a definition, so that the caller can reach the policy that it last created. */
export function watched(definition: PolicyDefinition) {
  let last: Policy | undefined;
  const policy: PolicyDefinition = {
    ...definition,
    create: (settings, context) => (last = definition.create(settings, context)),
  };
  return { policy, instance: () => last! };
}
