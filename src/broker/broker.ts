import { EventEmitter } from 'node:events';
import type { Insight } from '../model/results.ts';
import type { Caller } from './caller.ts';
import type { Clock } from './clock.ts';
import { Board, type BoardOptions } from './dashboard/board.ts';
import { Desk, type DeskOptions } from './desk.ts';
import { Dispatcher, type DispatcherOptions } from './dispatcher.ts';
import { History, type HistoryOptions } from './history/history.ts';
import { Members } from './members.ts';
import { PartnerDesk, type PartnerOptions } from './partner/partner-desk.ts';
import { Workspaces } from './partner/workspaces.ts';
import { Watch, type WatchOptions } from './watch.ts';

export type BrokerOptions = DispatcherOptions &
  WatchOptions &
  DeskOptions &
  HistoryOptions &
  BoardOptions &
  PartnerOptions & {
    /** The name that the owner's jobs carry. */
    readonly owner: string;
  };

/** One queue in front of all the sites. No job is started before `start`, unless a batch negotiates. */
export class Broker {
  readonly owner: Caller;
  readonly members: Members;
  readonly history: History;
  readonly board: Board;
  readonly clock: Clock;
  private readonly dispatcher: Dispatcher;
  private readonly watch: Watch;
  private readonly workspaces: Workspaces;
  private readonly events = new EventEmitter().setMaxListeners(0);

  constructor(private readonly options: BrokerOptions) {
    this.owner = { user: options.owner, member: null };
    this.clock = options.clock;
    this.watch = new Watch(() => this.dispatcher.engine, options);
    this.dispatcher = new Dispatcher(options, () => {
      this.watch.onChange();
      this.events.emit('change');
    });
    this.members = new Members(this.dispatcher, options.store, options.owner);
    this.history = new History(this.dispatcher.fleet, options);
    this.board = new Board(this.dispatcher, this.watch, options);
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
  catchUp(): Promise<void> {
    return this.dispatcher.catchUp();
  }

  /** For a broker that may have no successor: gives sites a moment to remove what ended jobs left there. */
  tidyUp(): Promise<void> {
    return this.dispatcher.sweeper.finish();
  }

  /** Calls the listener after every commit, until the function that it returns is called. */
  onChange(listener: () => void): () => void {
    this.events.on('change', listener);
    return () => this.events.off('change', listener);
  }

  deskFor(caller: Caller): Desk {
    const { dispatcher, watch, events, options } = this;
    return new Desk(caller, { dispatcher, watch, events }, options);
  }

  partnerDeskFor(caller: Caller): PartnerDesk {
    return new PartnerDesk(this.deskFor(caller), this.dispatcher, this.workspaces, this.options);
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
    const { metricsText } = await import('./metrics.ts');
    return metricsText({
      tallies: store.tallies(member),
      atRisk: this.board.endangered(caller).length,
      sites: this.deskFor(caller).sites(),
      nowMs: clock.now(),
    });
  }

  /** Running jobs carry on, and the next broker on this store picks them up. */
  close(): void {
    this.dispatcher.close();
    this.watch.close();
  }
}
