import { isDeepStrictEqual } from 'node:util';
import type { Availability, Engine } from '../../engine/engine.ts';
import type { OfferRecord } from '../../engine/waits/offer-record.ts';
import type { WaitModel } from '../../engine/waits/wait-model.ts';
import { siteNamed, type Grid, type SiteKind, type SiteSpec } from '../../model/grid.ts';
import { hasForeignQueue, isLocal } from '../../sites/kinds.ts';
import { formatDuration, SECOND_MS } from '../../model/units.ts';
import type { Site, SiteListener, SiteReport } from '../../sites/site.ts';
import { OWNER_GROUP } from '../access/caller.ts';
import type { BrokerOptions } from '../broker-options.ts';
import type { AttemptListener } from '../attempts/inbox.ts';
import type { Slicer } from '../slices.ts';
import { completed } from './listed-pool.ts';
import { PastWaits } from './past-waits.ts';
import { SiteFaults } from './site-faults.ts';
import { SiteHealth } from './site-health.ts';
import { SiteWaits } from './site-waits.ts';
import { WaitSaver } from './wait-saver.ts';
import type { Discovery, PoolName } from '../store/records.ts';

const TICK_MS = SECOND_MS;
/** How long a starting broker waits for a site that neither answers nor fails. */
const FIRST_CONTACT_MS = 5 * SECOND_MS;
/** The time to start a job over the network and to hear of its end. */
const REMOTE_OVERHEAD_MS = 10 * SECOND_MS;
const LOG_LEVELS = { up: 'info', stale: 'warn', down: 'error' } as const;

export interface SiteCondition<Model = WaitModel> {
  readonly availability: Availability;
  /** By pool, for those in a foreign queue that take jobs. */
  readonly queues: ReadonlyMap<string, Model>;
}

interface Remote {
  readonly driver: Site;
  readonly health: SiteHealth;
  discovery: Discovery | undefined;
  /** Where jobs wait in a foreign queue. */
  readonly waits: SiteWaits | undefined;
  readonly past: PastWaits | undefined;
}

/** The sites: how each is reached, what it has, and whether it can take work. */
export class Fleet {
  readonly faults: SiteFaults;
  private readonly local: Site;
  private readonly saver: WaitSaver;
  private readonly remotes = new Map<string, Remote>();
  /** Sites with news that the engine has yet to hear. */
  private readonly changed = new Set<string>();
  private shaped: Grid | undefined;
  private cancelTick: (() => void) | undefined;
  private onContact: (() => void) | undefined;

  constructor(
    private readonly options: BrokerOptions & { readonly slicer: Slicer },
    attempts: AttemptListener,
    private readonly onNews: () => void,
  ) {
    const onChange = (site: string) => {
      this.changed.add(site);
      onNews();
    };
    this.faults = new SiteFaults(options, onChange);
    this.saver = new WaitSaver(options);
    const listener: SiteListener = {
      ...attempts,
      onReport: (site, report) => this.onReport(site, report),
      onTrouble: (site, problem) =>
        this.observe(site, (health) => (health.problem = problem), true),
    };
    this.local = options.openLocal(listener);
    for (const site of options.grid.sites.filter((candidate) => !isLocal(candidate))) {
      const driver = options.openRemote(site, listener);
      const waits = hasForeignQueue(site) ? new SiteWaits(site, options) : undefined;
      const onLearnt = () => {
        this.saver.saveNow();
        onChange(site.name);
      };
      if (waits) this.saver.add(waits);
      this.remotes.set(site.name, {
        health: new SiteHealth(site),
        discovery: options.store.sites.discovery(site.name),
        driver,
        waits,
        past: waits && new PastWaits(waits, driver, options, onLearnt),
      });
    }
    if (this.remotes.size > 0) this.tick();
  }

  /** The grid file, completed by what the sites have said. It is the same object until that changes. */
  get grid(): Grid {
    return (this.shaped ??= { sites: this.options.grid.sites.map((site) => this.shape(site)) });
  }

  /** Whether the engine has yet to hear of a change at some site. */
  get hasNews(): boolean {
    return this.changed.size > 0;
  }

  site(name: string): SiteSpec {
    return siteNamed(this.grid, name);
  }

  /** The health of a remote site. A local site has none. */
  health(site: string): SiteHealth | undefined {
    return this.remotes.get(site)?.health;
  }

  /** What has been learnt of the waits at a site with a foreign queue. */
  waits(site: string): SiteWaits | undefined {
    return this.remotes.get(site)?.waits;
  }

  /** Adds an outcome to the record of a partner's offers. */
  updateOffers({ site, pool }: PoolName, add: (record: OfferRecord) => void): void {
    const model = this.waits(site)?.model(pool);
    if (model) add(model.offers);
    this.saver.saveSoon();
  }

  /** Resolves once the sites that have answered have had their `history` files learnt. */
  async historyLearnt(): Promise<void> {
    for (const { past } of this.remotes.values()) await past?.learning;
  }

  /** The sites that see the broker's probe file. */
  get seeingProbe(): string[] {
    return [...this.remotes].flatMap(([name, { discovery }]) => (discovery?.seesProbe ? name : []));
  }

  /** The driver of a site, or nothing if a remote site has left the grid. */
  driver({ site, kind }: { site: string; kind?: SiteKind }): Site | undefined {
    if (isLocal({ kind })) return this.local;
    const same = this.options.grid.sites.some((spec) => spec.name === site && spec.kind === kind);
    return same ? this.remotes.get(site)?.driver : undefined;
  }

  /** Resolves once every site has answered or failed, so that the first plan is not made without them. */
  firstContact(): Promise<void> {
    const heard = ({ health }: Remote) => health.report ?? health.problem;
    return new Promise((resolve) => {
      const cancel = this.options.clock.after(FIRST_CONTACT_MS, resolve);
      this.onContact = () => {
        if (![...this.remotes.values()].every(heard)) return;
        this.onContact = undefined;
        cancel();
        resolve();
      };
      this.onContact();
    });
  }

  warmUp(): void {
    for (const driver of this.drivers()) driver.warmUp?.();
  }

  async caughtUp(): Promise<void> {
    await Promise.all(this.drivers().map((driver) => driver.caughtUp()));
  }

  /** Within a step. */
  setDrained(site: string, drained: boolean): void {
    this.options.store.sites.setDrained(site, drained);
    if (!drained) this.faults.endPause(site);
    this.changed.add(site);
  }

  /** Within a step: stores what the sites have said. Nothing is written needlessly, since the disk may be full. */
  saveDiscoveries(): void {
    const { sites } = this.options.store;
    for (const [site, { discovery }] of this.remotes)
      if (discovery && !isDeepStrictEqual(discovery, sites.discovery(site)))
        sites.saveDiscovery(site, discovery);
  }

  /** Tells a new engine how the sites are. */
  introduce(engine: Engine, nowMs: number): void {
    for (const { name } of this.grid.sites) this.changed.add(name);
    this.update(engine, nowMs);
    // The attempts at these sites have yet to be reviewed.
    for (const site of this.remotes.keys()) this.changed.add(site);
  }

  /** Tells the engine which pools take work. Returns the sites that had news. */
  update(engine: Engine, nowMs: number): ReadonlySet<string> {
    const changed = new Set(this.changed);
    if (changed.size === 0) return changed;
    tellEngine(engine, this.conditions(changed), nowMs);
    this.changed.clear();
    return changed;
  }

  /** Whether each site takes work, and its queues: for all sites, or only these. */
  conditions(sites?: Iterable<string>): Map<string, SiteCondition> {
    const drained = this.options.store.sites.drained();
    const availabilityOf = (site: string): Availability => {
      const state = this.health(site)?.state ?? 'up';
      const fault = this.faults.at(site);
      if (drained.has(site) || state === 'down') return 'closed';
      if (state === 'stale' || fault?.onTrial === false) return 'paused';
      return fault ? 'on-trial' : 'open';
    };
    return new Map(
      [...(sites ?? this.grid.sites.map(({ name }) => name))].map((site) => [
        site,
        { availability: availabilityOf(site), queues: this.waits(site)?.openModels ?? new Map() },
      ]),
    );
  }

  close(): void {
    this.cancelTick?.();
    this.faults.close();
    for (const { past } of this.remotes.values()) past?.close();
    for (const driver of this.drivers()) driver.close();
    this.saver.close();
  }

  private drivers(): Site[] {
    return [this.local, ...[...this.remotes.values()].map(({ driver }) => driver)];
  }

  private shape(site: SiteSpec): SiteSpec {
    const allow = [`@${OWNER_GROUP}`, ...(site.allow ?? [])];
    if (isLocal(site)) return { ...site, allow };
    const discovery = this.remotes.get(site.name)?.discovery;
    // A price in the grid file holds for all of a partner's pools.
    const discovered = (discovery?.pools ?? []).map((pool) =>
      site.price === undefined ? pool : { ...pool, price: undefined },
    );
    const rules = site.kind === 'slurm' ? discovery?.rules : undefined;
    const listed = site.pools.map((pool) =>
      completed(pool, rules && discovered.find(({ name }) => name === pool.name)),
    );
    return {
      ...site,
      allow,
      rules,
      pools: listed.length > 0 ? listed : discovered,
      price: site.price ?? discovery?.price,
      foreignQueue: hasForeignQueue(site),
      overheadMs: REMOTE_OVERHEAD_MS,
    };
  }

  private onReport(site: string, report: SiteReport): void {
    const remote = this.remotes.get(site);
    if (!remote) return;
    const { pools, price, seesProbe, rules } = report;
    const discovery = JSON.parse(JSON.stringify({ pools, price, seesProbe, rules })) as Discovery;
    if (!isDeepStrictEqual(discovery, remote.discovery)) {
      remote.discovery = discovery;
      this.shaped = undefined;
    }
    const nowMs = this.options.clock.now();
    remote.waits?.onReport(report, nowMs);
    remote.past?.onReport(report);
    this.saver.saveSoon();
    this.observe(site, (health) => health.onReport(report, nowMs), true);
  }

  private tick(): void {
    this.cancelTick = this.options.clock.after(TICK_MS, () => {
      for (const site of this.remotes.keys())
        this.observe(site, (health) => health.onSilence(TICK_MS), false);
      this.tick();
    });
  }

  private observe(site: string, change: (health: SiteHealth) => void, contact: boolean): void {
    const health = this.health(site);
    if (!health) return;
    const { state, problem, report } = health;
    change(health);
    const failedFirst = !report && problem === undefined && health.problem !== undefined;
    const firstReport = !report && problem === undefined && health.state === 'up';
    if (failedFirst || (health.state !== state && !firstReport))
      this.options.log[LOG_LEVELS[health.state]](
        { site, state: health.state },
        `the site ${site} ${condition(health)}`,
      );
    if (!contact && health.state === state) return;
    this.changed.add(site);
    this.onContact?.();
    this.onNews();
  }
}

/** Says which pools of these sites take work, and how long the queues are that are not ours. */
export function tellEngine(
  engine: Engine,
  conditions: ReadonlyMap<string, SiteCondition>,
  nowMs: number,
): void {
  for (const pool of engine.pools) {
    const { availability, queues } = conditions.get(pool.site.name) ?? {};
    if (!availability) continue;
    const model = queues?.get(pool.name);
    engine.onAvailability(pool, pool.site.foreignQueue && !model ? 'closed' : availability, nowMs);
    if (model && availability !== 'closed' && availability !== 'paused')
      engine.onQueue(pool, model, nowMs);
  }
}

function condition({ state, problem = 'its reports are overdue', graceMs }: SiteHealth): string {
  if (state === 'up') return 'is up';
  return state === 'stale'
    ? `gets no work for now: ${problem}`
    : `is down: it has been silent for ${formatDuration(graceMs)}, so its jobs count as lost if they can run elsewhere or must not run twice`;
}
