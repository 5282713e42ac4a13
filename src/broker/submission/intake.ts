import type { JobRequest, WorkRequest } from '../../api/schemas.ts';
import { requireMembership, type Caller } from '../access/caller.ts';
import type { Dispatcher } from '../dispatch/dispatcher.ts';
import { declaredFiles, InputSizes, type Waiting } from './files.ts';
import type { Draft } from './quotes.ts';
import { JOBS_A_SLICE, type Sliced } from '../slices.ts';
import { draftSpec, requireFit, taskCount, workOf, type Work } from './specs.ts';
import type { Environment, Idempotency, Source, Submission } from '../store/records.ts';
import type { Store } from '../store/store.ts';

/** For a request that states neither. */
export interface Defaults {
  readonly directory: string;
  readonly environment: Environment;
}

/** What is known of a request besides its body. */
export type Origin = Partial<Pick<Source, 'offers' | 'forwardedAs'>>;

/** What a job inherits from its submitter. */
export type Context = Pick<Submission, 'environmentId' | 'umask'>;

export interface CheckedWork extends Work {
  readonly source: Source;
}

interface Checking extends Origin {
  /** Leaves a budget that buys no time for a quote to refuse, which can offer one that does. */
  readonly negotiable?: boolean;
}

interface Place extends Context, Pick<Submission, 'after' | 'batch' | 'batchKey'> {
  readonly idempotency?: Idempotency;
}

/** Checks the jobs of one request, and writes them into the store. */
export class Intake {
  private readonly sizes: InputSizes;

  constructor(
    private readonly dispatcher: Dispatcher,
    private readonly store: Store,
    private readonly caller: Caller,
    private readonly defaults: Defaults,
  ) {
    this.sizes = new InputSizes(store);
  }

  /** Its inputs have yet to be weighed. */
  check(
    request: WorkRequest & Pick<JobRequest, 'directory'>,
    { offers, forwardedAs = null, negotiable }: Checking,
  ): CheckedWork {
    const work = workOf(request);
    const { directory = this.defaults.directory } = request;
    const source = {
      directory,
      files: declaredFiles(request, directory),
      offers: offers?.length ? offers : null,
      forwardedAs,
      ...this.caller,
    };
    const needs = negotiable ? { ...work.needs, budget: undefined } : work.needs;
    const spec = draftSpec({ ...work, needs }, this.dispatcher.access.circumstances(source), 0);
    requireFit(spec, `the job "${work.name}"`, this.dispatcher);
    return { source, ...work };
  }

  async weigh(work: CheckedWork, waiting: Waiting): Promise<CheckedWork> {
    const { source, array } = work;
    const { directory, files } = source;
    if (!files || !this.dispatcher.access.mayStage(source)) return work;
    const task = array?.tasks[0] ?? null;
    const inputBytes = await this.sizes.of({ directory, files, task, ...waiting });
    return { ...work, source: { ...source, files: { ...files, inputBytes } } };
  }

  /** The jobs that the work would become, for a quote. */
  draft(work: CheckedWork, after: readonly string[], nowMs: number): Draft {
    const { dispatcher } = this;
    const { awaited } = dispatcher.dependencyStatus(after);
    const spec = draftSpec(work, dispatcher.access.circumstances(work.source), nowMs, awaited);
    return { spec, tasks: taskCount(work) };
  }

  /** Within steps: stores the work's jobs as queued. It yields only between the slices of a large array. */
  *add(id: number, work: CheckedWork, place: Place): Sliced {
    const { name, command, array, source, redirect = null, script = null } = work;
    const maxRunning = array?.maxRunning ?? null;
    this.store.addSubmission(id, {
      name,
      command,
      redirect,
      script,
      maxRunning,
      ...place,
      ...source,
    });
    for (const [index, task] of (array?.tasks ?? [null]).entries()) {
      if (index > 0 && index % JOBS_A_SLICE === 0) yield JOBS_A_SLICE;
      const argument = work.arguments?.[index] ?? null;
      this.store.addJob(id, { task, argument }, work, this.dispatcher.stepMs);
    }
  }

  /** Within a step. The broker's own variables may hold secrets, so a member's job gets only its PATH. */
  addContext({ environment, umask }: Pick<JobRequest, 'environment' | 'umask'>): Context {
    requireMembership(this.caller, this.store);
    const variables = Object.entries(environment ?? this.defaults.environment).filter(([name]) =>
      environment || this.caller.member === null ? name !== 'GRIDLARK_TOKEN' : name === 'PATH',
    );
    const environmentId = this.store.addEnvironment(Object.fromEntries(variables));
    return { environmentId, umask: umask ?? null };
  }
}
