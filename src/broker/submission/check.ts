import { basename } from 'node:path';
import type { JobRequest, JobDescription } from '../../api/schemas.ts';
import type { Engine } from '../../engine/engine.ts';
import { badInput, GridlarkError } from '../../model/errors.ts';
import type { JobSpec } from '../../model/job.ts';
import { suggest } from '../../model/words.ts';
import type { Caller } from '../access/caller.ts';
import type { BrokerParts } from '../broker.ts';
import type { Fleet } from '../fleet/fleet.ts';
import { draftSpec } from '../engine-specs.ts';
import { needsOf } from '../../job-options/stored.ts';
import type { DeclaredFiles, NewSubmission, Source } from '../store/records.ts';
import { scriptOf, withScriptNeeds } from '../scripts/request.ts';
import { withTerminal } from '../terminal/request.ts';
import { SurroundingsReader } from '../work/surroundings.ts';
import { sourcesOf, UNKNOWN_WORK, workOf } from '../work/work.ts';
import { declaredFiles, requireRowsInside, requireSoundBraces } from './files.ts';
import { InputSizes } from './input-sizes.ts';
import { checkRows, tasksAskedFor } from './sweep.ts';

/** What partners have to do with a request: their offers for it, or the tag and layout with which one sent it. */
export type PartnerContext = Partial<Pick<Source, 'offers' | 'forwardedAs'>> &
  Pick<JobSpec, 'layout'> &
  Pick<DeclaredFiles, 'outputPatterns'>;

/** Turns the jobs of one request into submissions, and refuses those that could never run. */
export class RequestChecker {
  private readonly sizes: InputSizes;
  private readonly reader: SurroundingsReader;

  constructor(
    private readonly parts: BrokerParts,
    private readonly caller: Caller,
    private readonly context: PartnerContext &
      Pick<JobRequest, 'directory' | 'umask' | 'environment' | 'localEnvironment'>,
  ) {
    this.sizes = new InputSizes(parts.store);
    const inherited = caller.member === null ? parts.environment : {};
    this.reader = new SurroundingsReader(
      context.environment ?? context.localEnvironment ?? inherited,
    );
  }

  /**
   * Gives a submission that has yet to be passed to `withWork`.
   * @param negotiable leaves a budget that buys no time for a quote to refuse, which can offer one that does.
   */
  check(
    request: JobDescription & Pick<JobRequest, 'script' | 'arguments' | 'terminal'>,
    { negotiable = false } = {},
  ): NewSubmission {
    const { access, scheduler, fleet } = this.parts;
    const { directory = this.parts.directory, umask, offers, forwardedAs, layout } = this.context;
    const { command } = request;
    const { array, rows } = tasksAskedFor(request);
    if (request.arguments && rows) throw badInput('choose one of arguments and sweep');
    if (request.arguments && request.arguments.length !== array?.tasks.length)
      throw badInput('arguments: there must be one for each task of the array');
    const { script, redirect } = scriptOf(request, array);
    const needs = needsOf(request, array?.tasks.length ?? 1, layout && { cpus: 1, layout });
    const submission: NewSubmission = {
      name: request.name ?? basename(command[0] ?? 'job'),
      user: this.caller.user,
      member: this.caller.member,
      command,
      needs: withScriptNeeds(withTerminal(needs, request, this.caller), script, request),
      tasks: array?.tasks,
      arguments: request.arguments,
      maxRunning: array?.maxRunning ?? null,
      script,
      work: UNKNOWN_WORK,
      redirect,
      directory,
      umask: umask ?? null,
      files: declaredFiles(request, directory, this.context.outputPatterns),
      offers: offers?.length ? offers : null,
      forwardedAs: forwardedAs ?? null,
      after: [],
      afterKinds: null,
      sendsEnvironment: this.context.environment ? 1 : 0,
      rows,
      batch: null,
      batchKey: null,
    };
    checkRows(submission);
    const spec = draftSpec(submission, access.of(submission), 0);
    const fixed = negotiable ? { ...spec, budget: undefined } : spec;
    requireFit(fixed, `the job "${submission.name}"`, scheduler.engine, fleet);
    return submission;
  }

  /** Adds what the submission runs. The answer is a promise only if there are files to read first. */
  withWork(submission: NewSubmission): NewSubmission | Promise<NewSubmission> {
    const { reader } = this;
    const sources = sourcesOf(submission);
    const finish = () => {
      const surroundings = reader.of(sources);
      return { ...submission, surroundings, work: workOf(submission, surroundings) };
    };
    // Files are read as the broker's account, which needs the same trust as copying them.
    const mayRead = submission.forwardedAs === null && this.parts.access.mayStage(submission);
    const reading = mayRead ? reader.read(sources) : undefined;
    return reading ? reading.then(finish) : finish();
  }

  /** @param waits whether the job waits for others, which may yet write an input that is missing. */
  async measureInputs(submission: NewSubmission, waits: boolean): Promise<NewSubmission> {
    const { files } = submission;
    requireRowsInside(submission);
    requireSoundBraces(submission);
    if (!files || !this.parts.access.mayStage(submission)) return submission;
    const inputBytes = await this.sizes.of(submission, waits);
    const measured = { ...submission, files: { ...files, inputBytes } };
    return { ...measured, work: workOf(measured, submission.surroundings) };
  }
}

/** Throws unless the job's options agree with one another, and it fits some pool. */
export function requireFit(
  spec: JobSpec,
  subject: string,
  engine: Engine,
  fleet: Pick<Fleet, 'grid' | 'health'> & Partial<Pick<Fleet, 'driver'>>,
): void {
  if (spec.firm) requireFirmTerms(spec, subject);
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
  const ruled = candidates.filter(
    ({ name, rules }) => rules && isAgainstRules(spec, name, refusal.by),
  );
  for (const { name, kind } of ruled) fleet.driver?.({ site: name, kind })?.rereadRules?.();
  const stale =
    ruled.length > 0 ? ["if a cluster's rules have just changed, try again in a few minutes"] : [];
  throw badInput([cause, ...unknown, ...(spec.barred ? [] : [advice]), ...stale].join('; '));
}

/** Whether what a cluster allows may be the cause, and not what it has. */
function isAgainstRules({ barred = [] }: JobSpec, site: string, filters: string): boolean {
  const isRule = (reason: string) => /\b(partition|account|QOS)\b/.test(reason);
  return filters.includes('time') || barred.some((bar) => bar.site === site && isRule(bar.reason));
}

function requireFirmTerms({ deadlineMs, limitMs }: JobSpec, subject: string): void {
  const missing = [
    deadlineMs === undefined && 'a deadline (--deadline)',
    limitMs === undefined && 'a limit (--time)',
  ].filter(Boolean);
  if (missing.length > 0)
    throw badInput(`${subject} asks for a firm promise, which needs ${missing.join(' and ')}`);
}
