import { userInfo } from 'node:os';
import { Broker } from '../broker/broker.ts';
import type { BrokerOptions, Clock } from '../broker/broker-options.ts';
import type { HistoryResult } from '../broker/history/history.ts';
import { Home } from '../broker/home/home.ts';
import { probeIn } from '../broker/access/probe.ts';
import type { QuoteResult } from '../broker/submission/quotes.ts';
import type { BodyTask, SplitBody } from '../broker/http/bodies.ts';
import { Store } from '../broker/store/store.ts';
import { inferenceOf } from '../methods/fuzzy/inference.ts';
import { badInput } from '../model/errors.ts';
import type { Grid } from '../model/grid.ts';
import type { Json } from '../model/json.ts';
import { SECOND_MS } from '../model/units.ts';
import { listSome } from '../model/words.ts';
import { isLocal } from '../sites/kinds.ts';
import { policyFactory } from '../create-policy.ts';
import { BUILT_IN_MODELS } from '../policies/fuzzy/models.ts';
import { POLICIES } from '../policies/registry.ts';
import { localLoad } from '../sites/local/machine.ts';
import { readHistoryFiles } from './history-files.ts';
import { LESSON_READERS } from './lessons.ts';
import type { WorkerTask } from './workers/history.ts';
import { GRACE_MS, siteOpeners } from './open-sites.ts';
import { choosePolicy, type PolicyFlags } from './policy-choice.ts';
import type { PolicyTask } from './workers/policy.ts';
import type { QuoteWorkerTask } from './workers/quote.ts';
import { sendNotice } from './send-notice.ts';
import { Threads } from './threads.ts';

const OVERHEADS = { launchMs: 2 * SECOND_MS, graceMs: GRACE_MS };
const MOST_INPUT_BYTES = 16 * 2 ** 30;

const systemClock: Clock = {
  now: Date.now,
  after(delayMs, action) {
    if (delayMs <= 0) {
      const immediate = setImmediate(action);
      return () => clearImmediate(immediate);
    }
    const timer = setTimeout(action, delayMs);
    return () => clearTimeout(timer);
  },
};

export interface OpenBroker {
  readonly broker: Broker;
  readonly home: Home;
  readonly close: () => void;
}

interface OpenOptions extends Pick<BrokerOptions, 'directory' | 'environment' | 'onFault' | 'log'> {
  /** For a copy of a database, where its jobs' logs are. */
  readonly logDirectory?: string;
  /** Refuses a grid that lacks a site where jobs are, which would lose them. */
  readonly keepsSites: boolean;
  /** It serves for long, so it reads clusters' accounting, and learns their past while it works and not before. */
  readonly isLasting?: boolean;
}

/** Wires a broker to the real world: a directory, the clock and the sites. */
export async function openBroker(
  directory: string,
  { notify: receivers = [], ...grid }: Grid,
  flags: PolicyFlags,
  { keepsSites, isLasting = false, ...options }: OpenOptions,
): Promise<OpenBroker> {
  const choice = await choosePolicy(flags);
  const home = new Home(directory);
  const store = new Store(home.databasePath);
  let historyFiles: BrokerOptions['historyFiles'];
  try {
    if (keepsSites) requireSitesInUse(store, grid);
    historyFiles = readHistoryFiles(grid, (site) => store.waits.source(site).history?.digest);
  } catch (error) {
    store.close();
    home.release();
    throw error;
  }
  const create = policyFactory(choice.policy, choice);
  const threads = new Threads<PolicyTask, Json>('policy-worker.js', 1);
  const historyThreads = new Threads<WorkerTask, HistoryResult>('history-worker.js', 2);
  const quoteThreads = new Threads<QuoteWorkerTask, QuoteResult>('quote-worker.js', 1);
  const readers = new Threads<BodyTask, SplitBody>('body-worker.js', 1);
  const probe = probeIn(home.directory);
  const broker = new Broker({
    owner: process.env.USER || userInfo().username,
    store,
    grid,
    policy: {
      name: choice.policy.name,
      create,
      work: (input) => threads.run({ flags, input }),
    },
    overheads: OVERHEADS,
    notifying: receivers.length > 0 ? { receivers, send: sendNotice } : undefined,
    logDirectory: home.logDirectory,
    forwardedDirectory: home.forwardedDirectory,
    mostInputBytes: MOST_INPUT_BYTES,
    rateSite: inferenceOf(BUILT_IN_MODELS.get('monotone')!),
    clock: systemClock,
    ...probe,
    ...(await siteOpeners(grid, { ...probe, spoolDirectory: home.spoolDirectory })),
    historyFiles,
    readsAccounting: isLasting,
    localLoad,
    lessonsIn: LESSON_READERS.get(choice.policy.name),
    whatIfChoices: {
      policy: choice.policy.name,
      policies: POLICIES.map(({ name, description }) => ({ name, description })),
    },
    readHistory: (task, abandoned) =>
      historyThreads.run({ ...task, ...probe, databasePath: home.databasePath, flags }, abandoned),
    quoteOnCopy: (task) => quoteThreads.run({ ...task, databasePath: home.databasePath, flags }),
    splitBody: (task) => readers.run(task),
    ...options,
  });
  const close = () => {
    try {
      for (const pool of [threads, historyThreads, quoteThreads, readers]) pool.close();
      broker.close();
      store.close();
    } finally {
      home.release();
    }
  };
  await broker.firstContact();
  if (!isLasting) await broker.parts.fleet.historyLearnt();
  return { broker, home, close };
}

/** Throws if the grid lacks a remote site that has unfinished jobs. */
function requireSitesInUse(store: Store, { sites }: Grid): void {
  const out = store.jobs({ state: 'running' }).map((job) => store.attempts.latest(job)!);
  const inUse = new Set(out.filter((attempt) => !isLocal(attempt)).map(({ site }) => site));
  const absent = [...inUse].filter((name) => !sites.some((site) => site.name === name));
  if (absent.length === 0) return;
  throw badInput(
    `jobs are still at ${listSome(absent)}, and would be lost without that; pass the --grid file that has it, or one without it to give them up`,
  );
}
