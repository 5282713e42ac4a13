/** Translates what users ask for into what is stored, and what is stored into what the engine takes. */
import { basename } from 'node:path';
import type { JobNeeds, WorkRequest } from '../api/schemas.ts';
import type { Engine } from '../engine/engine.ts';
import { parseArray, type ArraySpec } from '../model/array.ts';
import { at, badInput } from '../model/errors.ts';
import type { JobSpec } from '../model/job.ts';
import { SECOND_MS, wholeMs } from '../model/units.ts';
import { suggest } from '../model/words.ts';
import type { AskedTerms, JobRecord, Needs } from './store/records.ts';

/** A request that has been checked against the grid. */
export interface Work {
  readonly name: string;
  readonly command: readonly string[];
  readonly array: ArraySpec | undefined;
  readonly needs: Needs;
  readonly asked?: AskedTerms;
}

export function checkedWork(request: WorkRequest, user: string, engine: Engine): Work {
  const { command, array: range } = request;
  const name = request.name ?? basename(command[0] ?? 'job');
  const array = range === undefined ? undefined : at('array', () => parseArray(range));
  const needs = amended({ cpus: 1 }, request, array?.tasks.length ?? 1);
  requireFit({ ...needs, id: name, user, submitMs: 0, nodes: 1 }, `the job "${name}"`, engine);
  return { name, command, array, needs };
}

/** A budget that buys no time is left for a quote to refuse, which can offer one that does. */
export function negotiableWork(request: WorkRequest, user: string, engine: Engine): Work {
  const work = checkedWork({ ...request, budget: undefined }, user, engine);
  return { ...work, needs: amended(work.needs, request, work.array?.tasks.length ?? 1) };
}

export function askedOf({ deadlineMs, budget }: Needs): AskedTerms {
  return { deadlineMs, budget };
}

export function amended(needs: Needs, changes: JobNeeds, tasks: number): Needs {
  const { limitSeconds, deadline, budget } = changes;
  return {
    cpus: changes.cpus ?? needs.cpus,
    memoryBytes: changes.memoryBytes ?? needs.memoryBytes,
    gpus: changes.gpus ?? needs.gpus,
    features: changes.features ?? needs.features,
    limitMs: limitSeconds === undefined ? needs.limitMs : wholeMs(limitSeconds * SECOND_MS),
    priority: changes.priority ?? needs.priority,
    deadlineMs: deadline === undefined ? needs.deadlineMs : Date.parse(deadline),
    budget: budget === undefined ? needs.budget : budget / tasks,
    site: changes.site ?? needs.site,
    restartable: changes.restartable ?? needs.restartable,
  };
}

export function requireFit(spec: JobSpec, subject: string, engine: Engine): void {
  const refusal = engine.whyNoPool(spec);
  if (!refusal) return;
  const sites = [...new Set(engine.pools.map((pool) => pool.site.name))];
  if (spec.site !== undefined && !sites.includes(spec.site)) {
    throw badInput(
      `${subject} asks for the unknown site "${spec.site}"; ${suggest(spec.site, sites)}`,
    );
  }
  throw badInput(
    `${subject} fits no pool (${refusal.reason}); ask for less, or add a pool to the grid`,
  );
}

/** @param after the dependencies that have yet to complete. */
export function specOf(job: JobRecord, after: readonly string[] = []): JobSpec {
  const { needs } = job;
  return {
    ...needs,
    id: job.id,
    name: job.name,
    user: job.user,
    submitMs: job.submittedMs,
    budget: needs.budget === undefined ? undefined : Math.max(0, needs.budget - job.cost),
    nodes: 1,
    after,
    array:
      job.task === null
        ? undefined
        : { id: String(job.submissionId), maxRunning: job.maxRunning ?? undefined },
  };
}

/** The jobs that a submission would become, for a quote. */
export function draftSpecs(
  { name, array, needs }: Work,
  user: string,
  after: readonly string[],
  nowMs: number,
): JobSpec[] {
  const spec = { ...needs, id: 'new', name, user, submitMs: nowMs, nodes: 1, after };
  if (!array) return [spec];
  const membership = { id: spec.id, maxRunning: array.maxRunning };
  return array.tasks.map((task) => ({ ...spec, id: `${spec.id}.${task}`, array: membership }));
}
