import type { Insight } from '../model/results.ts';
import { SECOND_MS } from '../model/units.ts';
import { Access } from './access/access.ts';
import type { Caller } from './access/caller.ts';
import { Members } from './access/members.ts';
import { Cleanup } from './attempts/cleanup.ts';
import { Inbox } from './attempts/inbox.ts';
import { Locks } from './changes/locks.ts';
import { DashboardQueries } from './dashboard/queries.ts';
import { Dispatcher } from './dispatch/dispatcher.ts';
import { Scheduler } from './dispatch/scheduler.ts';
import { Fleet } from './fleet/fleet.ts';
import { History } from './history/history.ts';
import { JobService } from './job-service.ts';
import type { BrokerOptions, Clock } from './broker-options.ts';
import { Notifier } from './notices/notifier.ts';
import { PartnerService } from './partner/partner-service.ts';
import { Workspaces } from './partner/workspaces.ts';
import { Forecasts } from './queries/forecasts.ts';
import { Slicer } from './slices.ts';
import type { JobTally } from './store/store.ts';
import { Arrivals } from './submission/arrivals.ts';
import { Quoter } from './submission/quotes.ts';

/** How long a broker that may have no successor waits for its last notices. */
const LAST_NOTICES_MS = 10 * SECOND_MS;

/** The parts that outlast the engine, which is rebuilt on them. */
export interface SchedulerParts extends Omit<BrokerOptions, 'grid'> {
  readonly inbox: Inbox;
  readonly fleet: Fleet;
  readonly access: Access;
  readonly slicer: Slicer;
  readonly cleanup: Cleanup;
}

/** What every request is served from. */
export interface BrokerParts extends SchedulerParts {
  readonly scheduler: Scheduler;
  readonly dispatcher: Dispatcher;
  readonly forecasts: Forecasts;
  readonly quoter: Quoter;
  readonly arrivals: Arrivals;
  readonly locks: Locks;
  readonly notifier: Notifier | undefined;
}

/** One queue in front of all the sites. */
export class Broker {
  readonly owner: Caller;
  readonly members: Members;
  readonly history: History;
  readonly dashboard: DashboardQueries;
  readonly clock: Clock;
  readonly parts: BrokerParts;
  private readonly workspaces: Workspaces;

  constructor(options: BrokerOptions) {
    const parts = (this.parts = assemble(options));
    this.owner = { user: options.owner, member: null };
    this.clock = options.clock;
    this.members = new Members(parts);
    this.history = new History(parts);
    this.dashboard = new DashboardQueries(parts);
    this.workspaces = new Workspaces(options);
  }

  /** Resolves once every site has answered, failed, or had its time to. */
  firstContact(): Promise<void> {
    return this.parts.fleet.firstContact();
  }

  start(): void {
    this.parts.dispatcher.start();
    this.parts.notifier?.start();
  }

  /** Resolves once the store says what became of the jobs that an earlier broker left running. */
  async catchUp(): Promise<void> {
    const { dispatcher, fleet, slicer, arrivals } = this.parts;
    dispatcher.step();
    await fleet.caughtUp();
    dispatcher.step();
    await slicer.run(arrivals.settled());
  }

  /** For a broker that may have no successor: gives sites a moment to remove what ended jobs left there, and receivers to take their notices. */
  async tidyUp(): Promise<void> {
    await Promise.all([this.parts.cleanup.finish(), this.finishNotices(LAST_NOTICES_MS)]);
  }

  /** Resolves once no notice is being sent, or after this long. */
  async finishNotices(patienceMs: number): Promise<void> {
    await this.parts.notifier?.finish(patienceMs);
  }

  serviceFor(caller: Caller): JobService {
    return new JobService(caller, this.parts);
  }

  partnerServiceFor(caller: Caller): PartnerService {
    return new PartnerService(this.serviceFor(caller), this.workspaces, this.parts);
  }

  /** What the policy shows of its decisions. */
  insight(): Insight {
    return this.parts.scheduler.policy.insight?.() ?? {};
  }

  get healthy(): boolean {
    return !this.parts.dispatcher.failing;
  }

  async metricsFor(caller: Caller): Promise<string> {
    const { store, clock, slicer } = this.parts;
    const { metricsText } = await import('./queries/metrics.ts');
    const tallies: JobTally[] = [];
    for (const page of store.tallies(caller.member)) {
      if (tallies.length > 0) await slicer.pause();
      tallies.push(...page);
    }
    return metricsText({
      tallies,
      atRisk: this.dashboard.atRisk(caller).length,
      sites: this.serviceFor(caller).sites(),
      nowMs: clock.now(),
    });
  }

  /** Running jobs carry on, and the next broker on this store picks them up. */
  close(): void {
    const { dispatcher, slicer, fleet, forecasts, notifier } = this.parts;
    for (const part of [notifier, dispatcher, slicer, fleet, forecasts]) part?.close();
  }
}

function assemble(options: BrokerOptions): BrokerParts {
  const inbox = new Inbox(() => dispatcher.wakeAfter(0));
  const slicer = new Slicer(options.clock);
  const fleet = new Fleet({ ...options, slicer }, inbox.listener, () => {
    // Otherwise the broker has yet to start, or is waiting to try a failed step again.
    if (scheduler.isLoaded) dispatcher.wakeAfter(0);
  });
  const access = new Access(fleet, options.store, options.probeRoot);
  const base = { ...options, inbox, fleet, access, slicer, cleanup: new Cleanup(options) };
  const scheduler: Scheduler = new Scheduler(base);
  const dispatcher: Dispatcher = new Dispatcher({ ...base, scheduler });
  const notifier = options.notifying && new Notifier(options.notifying, dispatcher, options);
  const forecasts = new Forecasts(
    () => scheduler.engine,
    options,
    (risk) => notifier?.onRisk(risk),
  );
  const quoter = new Quoter({ ...base, scheduler });
  const core = { ...base, scheduler, dispatcher, forecasts, quoter, notifier };
  const arrivals = new Arrivals(core);
  dispatcher.onCommit(() => {
    forecasts.onChange();
    arrivals.resume();
  });
  return { ...core, arrivals, locks: new Locks() };
}
