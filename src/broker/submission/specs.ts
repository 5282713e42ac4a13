/** Translates what users ask for into what is stored, and what is stored into what the engine takes. */
import { basename } from 'node:path';
import type { JobNeeds, JobRequest, WorkRequest } from '../../api/schemas.ts';
import type { Engine } from '../../engine/engine.ts';
import { parseArray, type ArraySpec } from '../../model/array.ts';
import { at, badInput, GridlarkError } from '../../model/errors.ts';
import type { JobSpec } from '../../model/job.ts';
import { SECOND_MS, wholeMs } from '../../model/units.ts';
import { suggest } from '../../model/words.ts';
import type { Circumstances } from '../access/access.ts';
import type { Fleet } from '../fleet/fleet.ts';
import type { AskedTerms, JobRecord, Needs, Redirect, Script } from '../store/records.ts';

export interface Work {
  readonly name: string;
  readonly command: readonly string[];
  readonly array: ArraySpec | undefined;
  readonly needs: Needs;
  readonly asked?: AskedTerms;
  readonly script?: Script;
  readonly redirect?: Redirect;
  readonly arguments?: readonly string[];
}

export function workOf(request: WorkRequest & Pick<JobRequest, 'script' | 'arguments'>): Work {
  const { command, array: range } = request;
  const name = request.name ?? basename(command[0] ?? 'job');
  const array = range === undefined ? undefined : at('array', () => parseArray(range));
  if (request.arguments && request.arguments.length !== array?.tasks.length)
    throw badInput('arguments: there must be one for each task of the array');
  const { text, tasks, ...redirect } = request.script ?? {};
  return {
    name,
    command,
    array,
    needs: amended({ cpus: 1 }, request, array?.tasks.length ?? 1),
    script: text === undefined ? undefined : { text, tasks },
    redirect: Object.keys(redirect).length > 0 ? redirect : undefined,
    arguments: request.arguments,
  };
}

export function askedOf({ deadlineMs, budget }: Needs): AskedTerms {
  return { deadlineMs, budget };
}

export function amended(needs: Needs, changes: JobNeeds, tasks: number): Needs {
  const { limitSeconds, deadline, budget } = changes;
  return {
    cpus: changes.cpus ?? needs.cpus,
    nodes: changes.nodes ?? needs.nodes,
    memoryBytes: changes.memoryBytes ?? needs.memoryBytes,
    gpus: changes.gpus ?? needs.gpus,
    features: changes.features ?? needs.features,
    limitMs: limitSeconds === undefined ? needs.limitMs : wholeMs(limitSeconds * SECOND_MS),
    priority: changes.priority ?? needs.priority,
    deadlineMs: deadline === undefined ? needs.deadlineMs : Date.parse(deadline),
    budget: budget === undefined ? needs.budget : budget / tasks,
    site: changes.site ?? needs.site,
    restartable: changes.restartable ?? needs.restartable,
    retries: changes.retries ?? needs.retries,
    requeue: changes.requeue ?? needs.requeue,
  };
}

export function requireFit(
  spec: JobSpec,
  subject: string,
  { engine, fleet }: { engine: Engine; fleet: Pick<Fleet, 'grid' | 'health'> },
): void {
  const refusal = engine.whyNoPool(spec);
  if (!refusal) return;
  const { sites } = fleet.grid;
  const names = sites.map(({ name }) => name);
  if (spec.site !== undefined && !names.includes(spec.site)) {
    throw badInput(
      `${subject} asks for the unknown site "${spec.site}"; ${suggest(spec.site, names)}`,
    );
  }
  const candidates = sites.filter(({ name }) => (spec.site ?? name) === name);
  const unknown = candidates
    .filter(({ pools }) => pools.length === 0)
    .map(
      ({ name }) =>
        `${name} has not told its pools (${fleet.health(name)?.problem ?? 'it offers none so far'})`,
    );
  if (unknown.length === candidates.length)
    throw new GridlarkError('conflict', `${subject} has nowhere to go yet: ${unknown.join('; ')}`);
  const advice = refusal.by.includes('access')
    ? 'a site is open only to those in its "allow" list'
    : 'ask for less, or add a pool to the grid';
  const cause = `${subject} fits no pool (${refusal.reason})`;
  throw badInput([cause, ...unknown, ...(spec.barred ? [] : [advice])].join('; '));
}

/** @param after the dependencies that have yet to complete. */
export function specOf(
  job: JobRecord,
  circumstances: Circumstances,
  after: readonly string[] = [],
): JobSpec {
  const { needs } = job;
  const refusals = job.setbacks?.refusals;
  // Spreading the needs would give each spec a shape of its own, which makes a restart take seconds longer.
  return {
    id: job.id,
    name: job.name,
    cpus: needs.cpus,
    memoryBytes: needs.memoryBytes,
    gpus: needs.gpus,
    features: needs.features,
    limitMs: needs.limitMs,
    priority: needs.priority,
    deadlineMs: needs.deadlineMs,
    site: needs.site,
    restartable: needs.restartable,
    avoid: job.setbacks?.avoid,
    submitMs: job.submittedMs,
    budget: needs.budget === undefined ? undefined : Math.max(0, needs.budget - job.cost),
    nodes: needs.nodes ?? 1,
    after,
    array:
      job.task === null
        ? undefined
        : { id: String(job.submissionId), maxRunning: job.maxRunning ?? undefined },
    ...circumstances,
    barred: refusals ? [...(circumstances.barred ?? []), ...refusals] : circumstances.barred,
  } satisfies Record<keyof Needs & keyof JobSpec, unknown> & JobSpec;
}

export function taskCount({ array }: Work): number {
  return array?.tasks.length ?? 1;
}

/** The job that a submission would become, or one of its tasks. */
export function draftSpec(
  { name, array, needs }: Work,
  circumstances: Circumstances,
  nowMs: number,
  after: readonly string[] = [],
): JobSpec {
  const id = 'new';
  return {
    id,
    name,
    submitMs: nowMs,
    after,
    array: array && { id, maxRunning: array.maxRunning },
    ...needs,
    ...circumstances,
    nodes: needs.nodes ?? 1,
  };
}
