import { existsSync, rmdirSync, rmSync } from 'node:fs';
import { Client } from '../../api/client.ts';
import type { BatchReceipt, BatchRequest } from '../../api/schemas.ts';
import { lockPathIn, tryLock } from '../../broker/home/lock.ts';
import type { JobService } from '../../broker/job-service.ts';
import { allOf } from '../../broker/queries/listing.ts';
import { draftSpec } from '../../broker/engine-specs.ts';
import { needsOf } from '../../job-options/stored.ts';
import { requireFit } from '../../broker/submission/check.ts';
import { Engine } from '../../engine/engine.ts';
import { parseArray } from '../../model/array.ts';
import { at, GridlarkError, located, messageOf } from '../../model/errors.ts';
import type { Grid } from '../../model/grid.ts';
import { isLocal } from '../../sites/kinds.ts';
import { isFinal } from '../../model/job.ts';
import type { Insight } from '../../model/results.ts';
import { plural } from '../../model/words.ts';
import { makeOutDirectory } from '../output/directory.ts';
import { followToEnd } from '../wait/follow.ts';
import { liveGrid } from '../flags/live-grid.ts';
import { openBroker, type OpenBroker } from '../../wiring/open-broker.ts';
import { createLog } from '../output/log.ts';
import { complain } from '../output/print.ts';
import { submitterContext } from '../submit/context.ts';
import { readJournal, writeJournal, type Journal } from './journal.ts';
import { requireLastRunOver } from './last-run.ts';
import type { RunFlags, RunRequest } from './request.ts';

export interface StartedRun {
  readonly service: Pick<Client, 'jobs' | 'job' | 'risks' | 'cancel' | 'sites'>;
  readonly broker: Journal['broker'];
  readonly batchId: string;
  /** One for each entry of the file. */
  readonly ids: readonly string[];
  /** What the policy shows of its decisions. The user's broker would mix in other jobs, so it has none. */
  readonly insight?: () => Insight;
  readonly close: () => Promise<void>;
}

/** Hands the file's jobs to their broker. */
export function startRun(run: RunRequest): Promise<StartedRun> {
  return run.journal.broker === 'user' ? startOnUsersBroker(run) : startOnOwnBroker(run);
}

async function startOnUsersBroker({
  path,
  batch,
  directory,
  journal,
  last,
}: RunRequest): Promise<StartedRun> {
  const client = new Client();
  // Nothing is written for a broker that is not there.
  await client.sites();
  if (last?.broker === 'own') (await openOwnBroker(directory, liveGrid({}), {})).close();
  const existed = existsSync(directory);
  makeOutDirectory(directory);
  // Of two runs that begin at once, the second must see the jobs of the first.
  const lock = tryLock(directory);
  if (!lock) throw new GridlarkError('conflict', `another run is using ${directory}`);
  const previous = readJournal(directory);
  try {
    const resumes = previous?.batch === journal.batch;
    await requireLastRunOver(directory, previous, { isBrokerUp: true, resumes });
    // Written first, so that a crash cannot leave jobs that no journal names.
    writeJournal(directory, journal);
    return started(client, journal, await client.putBatch(journal.batch, batch), () =>
      Promise.resolve(),
    );
  } catch (error) {
    if (!(error instanceof GridlarkError && error.code === 'bad-input')) throw error;
    writeJournal(directory, previous);
    if (!existed && !previous) {
      rmSync(lockPathIn(directory));
      rmdirSync(directory);
    }
    throw located(path, error);
  } finally {
    lock.close();
  }
}

async function startOnOwnBroker({
  path,
  batch,
  directory,
  flags,
  journal,
  last,
}: RunRequest): Promise<StartedRun> {
  await requireLastRunOver(directory, last);
  const grid = liveGrid(flags);
  if (grid.sites.every(isLocal)) at(path, () => checkFit(batch, grid));

  makeOutDirectory(directory);
  const { broker, close } = await openOwnBroker(directory, grid, flags);
  try {
    writeJournal(directory, journal);
    const owner = broker.serviceFor(broker.owner);
    const receipt = await owner.putBatch(journal.batch, batch);
    broker.start();
    return {
      ...started(serviceOf(owner), journal, receipt, () => broker.tidyUp().then(close)),
      insight: () => broker.insight(),
    };
  } catch (error) {
    close();
    throw located(path, error);
  }
}

export function serviceOf(owner: JobService): StartedRun['service'] {
  return {
    jobs: (filter) => owner.jobs(filter),
    job: (id) => owner.job(id),
    risks: (filter) => owner.risks(filter),
    cancel: async (ids) => allOf(await owner.cancel(ids)),
    sites: () => Promise.resolve(owner.sites()),
  };
}

/** Refuses a job that is too large before anything is written. Remote sites have to be asked first. */
function checkFit({ jobs }: BatchRequest, { sites }: Grid): void {
  const grid = { sites: sites.map((site) => ({ ...site, allow: undefined })) };
  const engine = new Engine(grid, { decide: () => undefined });
  for (const { name = 'job', ...job } of jobs) {
    const needs = needsOf(job, job.array === undefined ? 1 : parseArray(job.array).tasks.length);
    requireFit(draftSpec({ name, needs }, {}, 0), `the job "${name}"`, engine, {
      grid,
      health: () => undefined,
    });
  }
}

/** Learns what became of a run that was killed. Unless it is to be resumed, stops what is left of it. */
async function openOwnBroker(directory: string, grid: Grid, flags: RunFlags): Promise<OpenBroker> {
  const opened = await openBroker(directory, grid, flags, {
    ...submitterContext(),
    onFault: (error) => complain(`${messageOf(error)}; trying again`),
    // The run warns of risks itself, by the jobs' names.
    log: createLog({}, ({ msg, atRisk }) => (atRisk ? undefined : msg)),
    keepsSites: flags.resume === true && flags.grid === undefined,
  });
  const { broker } = opened;
  const service = broker.serviceFor(broker.owner);
  try {
    await broker.catchUp();
    if (flags.resume) return opened;
    const leftovers = await service.jobs({ unfinished: true });
    if (leftovers.length > 0)
      complain(`cancelling ${plural(leftovers.length, 'job')} that the last run left behind`);
    for (const { id, state } of await allOf(await service.cancel(leftovers.map((job) => job.id)))) {
      if (!isFinal(state)) await followToEnd(service, { id });
    }
    return opened;
  } catch (error) {
    opened.close();
    throw error;
  }
}

function started(
  service: StartedRun['service'],
  journal: Journal,
  receipt: BatchReceipt,
  close: () => Promise<void>,
): StartedRun {
  const { broker, batch: batchId } = journal;
  return { service, broker, batchId, ids: receipt.map(({ id }) => id), close };
}
