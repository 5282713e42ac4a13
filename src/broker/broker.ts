import type { Insight } from '../model/results.ts';
import { Arrivals } from './submission/arrivals.ts';
import type { Caller } from './access/caller.ts';
import type { Clock } from './clock.ts';
import { Board, type BoardOptions } from './dashboard/board.ts';
import { JobService, type JobServiceOptions } from './job-service.ts';
import { Dispatcher, type DispatcherOptions } from './dispatch/dispatcher.ts';
import { History, type HistoryOptions } from './history/history.ts';
import { Locks } from './changes/locks.ts';
import { Members } from './access/members.ts';
import { PartnerService, type PartnerOptions } from './partner/partner-service.ts';
import { Workspaces } from './partner/workspaces.ts';
import { Quoter, type QuoterOptions } from './submission/quotes.ts';
import type { BodyOptions, BodyTask, SplitBody } from './http/bodies.ts';
import type { Slicer } from './slices.ts';
import type { JobTally, Store } from './store/store.ts';
import { Watch, type WatchOptions } from './queries/forecasts.ts';

export type BrokerOptions = DispatcherOptions &
  BodyOptions &
  QuoterOptions &
  WatchOptions &
  JobServiceOptions &
  HistoryOptions &
  BoardOptions &
  PartnerOptions & {
    /** The name that the owner's jobs carry. */
    readonly owner: string;
  };

/** What every request is served from. */
export interface BrokerParts {
  readonly store: Store;
  readonly clock: Clock;
  readonly logDirectory: string;
  readonly dispatcher: Dispatcher;
  readonly watch: Watch;
  readonly quoter: Quoter;
  readonly arrivals: Arrivals;
  readonly locks: Locks;
}

/** One queue in front of all the sites. No job is started before `start`, unless a batch negotiates. */
export class Broker {
  readonly owner: Caller;
  readonly members: Members;
  readonly history: History;
  readonly board: Board;
  readonly clock: Clock;
  private readonly parts: BrokerParts;
  private readonly dispatcher: Dispatcher;
  private readonly workspaces: Workspaces;

  constructor(private readonly options: BrokerOptions) {
    const { store, clock, logDirectory } = options;
    const dispatcher = (this.dispatcher = new Dispatcher(options));
    const watch = new Watch(() => dispatcher.engine, options);
    const quoter = new Quoter(dispatcher, options);
    const arrivals = new Arrivals(dispatcher, quoter, options);
    dispatcher.onCommit(() => {
      watch.onChange();
      arrivals.resume();
    });
    const locks = new Locks();
    this.parts = { store, clock, logDirectory, dispatcher, watch, quoter, arrivals, locks };
    this.owner = { user: options.owner, member: null };
    this.clock = clock;
    this.members = new Members(this.parts, options.owner);
    this.history = new History(dispatcher.fleet, options);
    this.board = new Board(dispatcher, watch, options);
    this.workspaces = new Workspaces(options);
  }

  /** Resolves once every site has answered, failed, or had its time to. */
  firstContact(): Promise<void> {
    return this.dispatcher.fleet.firstContact();
  }

  start(): void {
    this.dispatcher.start();
  }

  /** Resolves once the store says what became of the jobs that an earlier broker left running. */
  async catchUp(): Promise<void> {
    await this.dispatcher.catchUp();
    await this.dispatcher.slicer.run(this.parts.arrivals.settled());
  }

  /** For a broker that may have no successor: gives sites a moment to remove what ended jobs left there. */
  tidyUp(): Promise<void> {
    return this.dispatcher.sweeper.finish();
  }

  /** Calls the listener after every commit, until the function that it returns is called. */
  onChange(listener: () => void): () => void {
    return this.dispatcher.onCommit(listener);
  }

  serviceFor(caller: Caller): JobService {
    return new JobService(caller, this.parts, this.options);
  }

  partnerServiceFor(caller: Caller): PartnerService {
    return new PartnerService(
      this.serviceFor(caller),
      this.dispatcher,
      this.workspaces,
      this.options,
    );
  }

  get slicer(): Slicer {
    return this.dispatcher.slicer;
  }

  splitBody(task: BodyTask): Promise<SplitBody> {
    return this.options.splitBody(task);
  }

  /** What the policy shows of its workings. */
  insight(): Insight {
    return this.dispatcher.policy.insight?.() ?? {};
  }

  get healthy(): boolean {
    return !this.dispatcher.failing;
  }

  async metricsFor(caller: Caller): Promise<string> {
    const { store, clock } = this.options;
    const { member } = caller;
    const { metricsText } = await import('./queries/metrics.ts');
    const tallies: JobTally[] = [];
    for (const page of store.tallies(member)) {
      if (tallies.length > 0) await this.dispatcher.slicer.pause();
      tallies.push(...page);
    }
    return metricsText({
      tallies,
      atRisk: this.board.endangered(caller).length,
      sites: this.serviceFor(caller).sites(),
      nowMs: clock.now(),
    });
  }

  /** Running jobs carry on, and the next broker on this store picks them up. */
  close(): void {
    this.dispatcher.close();
    this.parts.watch.close();
  }
}
