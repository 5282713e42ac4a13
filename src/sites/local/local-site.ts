import { randomBytes } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { uptime } from 'node:os';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import { messageOf } from '../../model/errors.ts';
import type { SiteSpec } from '../../model/grid.ts';
import { MINUTE_MS, SECOND_MS } from '../../model/units.ts';
import { Outstanding } from '../outstanding.ts';
import { seatOf } from '../series.ts';
import {
  graceOf,
  UNSTARTED,
  type EndReport,
  type Launch,
  type Site,
  type SiteListener,
} from '../site.ts';
import { NO_RECORD } from './end-report.ts';
import { connectToKeeper, spawnKeeper } from './keeper-connection.ts';
import { gpuNamer } from './machine.ts';
import { killOrphans } from './process-group.ts';
import { CHECK_SPOOL_MS, receive, send } from './protocol.ts';
import type { Command, Reply, SeriesStatus } from './protocol.ts';
import { afterLogin, afterSetup } from './setup.ts';
import { sweepSpool } from './spool-sweep.ts';
import { NOBODY, Spool } from './spool.ts';

/** How long keepers are given to make their claims again in a new spool. */
const RECLAIM_MS = 10 * CHECK_SPOOL_MS;
const SWEEP_EVERY_MS = MINUTE_MS;
const REBOOTED: EndReport = { how: 'lost', detail: 'the machine restarted' };
const SPOOL_DELETED: EndReport = {
  how: 'lost',
  detail: "its record in the home's spool was deleted",
};

/** A series that has not ended. */
interface Watched {
  /** Its keeper's name, once that is known. */
  keeper?: string;
  readonly recordedMs: number;
  /** The tags that have not ended. */
  readonly tags: Set<string>;
  /** The tags to be stopped once the keeper is known. */
  stops?: string[];
}

export interface LocalSiteOptions {
  /** An absolute path, readable by the owner only. */
  readonly spoolDirectory: string;
  readonly keeperScript: string;
  readonly graceMs: number;
  /** Every site of the grid that is this machine. */
  readonly sites: readonly SiteSpec[];
}

/** Runs jobs on this machine, through a keeper process that outlives the broker. */
export class LocalSite implements Site {
  private readonly spool: Spool;
  private readonly nameGpus: ReturnType<typeof gpuNamer>;
  private readonly keepers = new Map<string, Duplex>();
  /** By the leader's tag. */
  private readonly watched = new Map<string, Watched>();
  /** By the leader's tag: the keeper that holds a result which it could not write. */
  private readonly holders = new Map<string, string>();
  /** By the leader's tag: the tags whose ends may not be on the broker's disk yet. */
  private readonly unforgotten = new Map<string, Set<string>>();
  private readonly recoveries = new Outstanding<string>();
  private readonly sweeps: NodeJS.Timeout;
  private ownKeeper = '';
  private closed = false;

  constructor(
    private readonly options: LocalSiteOptions,
    private readonly listener: SiteListener,
  ) {
    mkdirSync(options.spoolDirectory, { recursive: true, mode: 0o700 });
    this.spool = new Spool(options.spoolDirectory);
    this.nameGpus = gpuNamer(options.sites);
    this.spool.noteAge();
    this.sweep();
    this.sweeps = setInterval(() => this.sweep(), SWEEP_EVERY_MS).unref();
  }

  warmUp(): void {
    try {
      if (this.options.sites.length > 0) this.ownConnection();
    } catch {
      // The first job meets the same fault, and reports it.
    }
  }

  start(launch: Launch): void {
    this.startSeries(launch, []);
  }

  startSeries(leader: Launch, followers: readonly Launch[]): void {
    const tags = new Set([leader, ...followers].map(({ tag }) => tag));
    let connection: Duplex;
    try {
      connection = this.ownConnection();
    } catch (error) {
      this.watched.set(leader.tag, { recordedMs: Date.now(), tags });
      return this.report(leader.tag, [keeperFault(messageOf(error))], UNSTARTED);
    }
    this.watched.set(leader.tag, { keeper: this.ownKeeper, recordedMs: Date.now(), tags });
    send(connection, {
      type: 'start',
      command: this.commandOf(leader, leader.umask),
      followers: followers.map((follower) => this.commandOf(follower, leader.umask)),
    });
  }

  recover({ tag }: Launch, recordedMs: number): void {
    const { leader } = seatOf(tag);
    // The keeper's one answer covers the whole series.
    if (this.watched.get(leader)?.tags.add(tag)) return;
    this.watched.set(leader, { recordedMs, tags: new Set([tag]) });
    void this.recoveries.add(leader);
    this.findKeeper(leader, performance.now() + RECLAIM_MS);
  }

  caughtUp(): Promise<void> {
    return this.recoveries.allDone();
  }

  /** Yields first, so that the job that takes the freed CPU starts first. */
  async forget(tag: string): Promise<void> {
    await Promise.resolve();
    const { leader } = seatOf(tag);
    const tags = this.unforgotten.get(leader);
    tags?.delete(tag);
    // The records of a series serve all its jobs.
    if (tags?.size || this.watched.has(leader)) return;
    this.unforgotten.delete(leader);
    if (this.spool.claimant(leader) !== NOBODY) this.spool.forget(leader);
    const holder = this.holders.get(leader);
    if (holder === undefined) return;
    this.holders.delete(leader);
    const connection = this.keepers.get(holder);
    if (connection) send(connection, { type: 'forget', tag: leader });
    this.disconnectIfIdle(holder);
  }

  stop(tag: string): void {
    const series = this.watched.get(seatOf(tag).leader);
    const connection = this.keepers.get(series?.keeper ?? '');
    if (connection) send(connection, { type: 'stop', tag });
    else if (series) (series.stops ??= []).push(tag);
  }

  abandon(tag: string): void {
    this.stop(tag);
  }

  close(): void {
    this.closed = true;
    clearInterval(this.sweeps);
    this.watched.clear();
    for (const connection of this.keepers.values()) connection.destroy();
  }

  /** The connection to this broker's keeper, which is started if there is none. */
  private ownConnection(): Duplex {
    const connection = this.keepers.get(this.ownKeeper);
    if (connection) return connection;
    const name = `keeper-${randomBytes(6).toString('hex')}`;
    const spawned = spawnKeeper(this.options.keeperScript, this.spool, name);
    this.ownKeeper = name;
    return this.listenTo(name, spawned.connection, spawned.exitReason);
  }

  /** Asks whoever has claimed a recovered series, or else writes it off. */
  private findKeeper(leader: string, giveUpAtMs: number): void {
    const series = this.watched.get(leader);
    if (!series) return;
    const { spool } = this;
    const later = () =>
      void setTimeout(() => this.findKeeper(leader, giveUpAtMs), CHECK_SPOOL_MS / 5);
    try {
      const lostReport = this.whyClaimMayBeMissing(series);
      const mayReturn = lostReport === SPOOL_DELETED && performance.now() < giveUpAtMs;
      const keeper = mayReturn ? spool.claimant(leader) : spool.claim(leader, NOBODY);
      if (keeper === undefined) return later();
      if (keeper === NOBODY) return this.report(leader, [], lostReport ?? UNSTARTED);
      const connection =
        this.keepers.get(keeper) ?? this.listenTo(keeper, connectToKeeper(spool.directory, keeper));
      series.keeper = keeper;
      send(connection, { type: 'watch', tag: leader });
      for (const tag of series.stops ?? []) this.stop(tag);
    } catch {
      // The disk is full, or the spool is missing. Nothing can be concluded until that is fixed.
      this.recoveries.done(leader);
      later();
    }
  }

  /** The end to report if a claim may have been lost. Nothing, if a missing claim proves that the series never began. */
  private whyClaimMayBeMissing({ recordedMs }: Watched): EndReport | undefined {
    // Claims are not flushed to disk.
    if (recordedMs < Date.now() - uptime() * SECOND_MS) return REBOOTED;
    return this.spool.hasClaimsFrom(recordedMs) ? undefined : SPOOL_DELETED;
  }

  /** Cleans the spool. Errors are ignored, because a later sweep tries again. */
  private sweep(): void {
    sweepSpool(this.spool, {
      isOwn: (keeper) => keeper === this.ownKeeper && this.keepers.has(keeper),
      isWatched: (tag) => this.closed || this.watched.has(tag) || this.unforgotten.has(tag),
    }).catch(() => undefined);
  }

  private commandOf(launch: Launch, umask: number | undefined): Command {
    const { tag, site, pool, gpuSlots, command, directory, limitMs, warning } = launch;
    const { sites } = this.options;
    const graceMs = graceOf(launch, this.options.graceMs);
    const gpus = this.nameGpus(site, pool, gpuSlots);
    const { env, setup, maxLogBytes } = sites.find(({ name }) => name === site)?.reach ?? {};
    const scratchDirectory = launch.batchScript && join(this.spool.directory, `${tag}.script`);
    const environment = {
      ...launch.environment,
      ...env,
      ...(scratchDirectory && { GRIDLARK_SCRIPT_DIR: scratchDirectory }),
      ...(gpus !== undefined && { CUDA_VISIBLE_DEVICES: gpus }),
    };
    const plain = { command, directory, environment };
    const program = launch.batchScript?.logsIn
      ? afterLogin(plain)
      : setup
        ? afterSetup(setup, command)
        : {};
    const logs = { stdoutPath: launch.stdoutPath, stderrPath: launch.stderrPath };
    const supervision = { limitMs, graceMs, warning, maxLogBytes };
    return { tag, ...plain, ...program, umask, scratchDirectory, ...supervision, ...logs };
  }

  /** Handles a keeper's replies. `exitReason` is given for this broker's own keeper. */
  private listenTo(keeper: string, connection: Duplex, exitReason?: () => string): Duplex {
    this.keepers.set(keeper, connection);
    receive(connection, (reply: Reply) => {
      if (!this.watched.has(reply.tag)) return;
      if (reply.held) this.holders.set(reply.tag, keeper);
      this.report(reply.tag, statusIn(reply));
      this.disconnectIfIdle(keeper);
    });
    return connection.on('close', () => this.onKeeperGone(keeper, connection, exitReason?.()));
  }

  /** Closes the connection to an earlier broker's keeper once it is not needed, so that the keeper can exit. */
  private disconnectIfIdle(keeper: string): void {
    if (keeper === this.ownKeeper || this.leadersAt(keeper).length > 0) return;
    if ([...this.holders.values()].includes(keeper)) return;
    this.keepers.get(keeper)?.end();
    this.keepers.delete(keeper);
  }

  private onKeeperGone(keeper: string, connection: Duplex, cause: string | undefined): void {
    if (this.keepers.get(keeper) !== connection) return;
    this.keepers.delete(keeper);
    const detail = `the process that starts jobs has died; ${cause ?? ''}`;
    const lost: EndReport = cause ? { how: 'lost', detail } : NO_RECORD;
    for (const leader of this.leadersAt(keeper)) {
      if (cause && this.spool.claimant(leader) === undefined) {
        const lostReport = this.whyClaimMayBeMissing(this.watched.get(leader)!);
        this.report(leader, [lostReport ?? keeperFault(cause)], lostReport ?? UNSTARTED);
        continue;
      }
      const reports = this.spool.readReports(leader);
      const hasEnded = ({ endedMs }: EndReport) => endedMs !== undefined;
      const group =
        !(reports.length > 0 && reports.every(hasEnded)) && this.spool.readGroup(leader);
      // Nothing would enforce its limit any more, or learn of its end.
      if (group) killOrphans(group);
      const status = reports.map((report) => (hasEnded(report) ? report : lost));
      this.report(leader, status, lost);
    }
  }

  private leadersAt(keeper: string): string[] {
    return [...this.watched].filter(([, series]) => series.keeper === keeper).map(([tag]) => tag);
  }

  /** Passes a status on to the listener. `missing` is the end of any job that the status leaves out. */
  private report(leader: string, status: SeriesStatus, missing = NO_RECORD): void {
    const { tags } = this.watched.get(leader)!;
    const unforgotten = this.unforgotten.get(leader) ?? new Set();
    this.unforgotten.set(leader, unforgotten);
    for (const tag of tags) {
      const { place } = seatOf(tag);
      const { [place]: report = missing, [place - 1]: previous } = status;
      if (report) {
        tags.delete(tag);
        unforgotten.add(tag);
        this.listener.onEnd(tag, report);
      } else if (place > 0) {
        this.listener.onBegin(tag, previous?.endedMs ?? Date.now());
      }
    }
    if (tags.size === 0) this.watched.delete(leader);
    this.recoveries.done(leader);
  }
}

function statusIn(reply: Reply): SeriesStatus {
  if (reply.type === 'series') return reply.standing;
  return [reply.type === 'ended' ? reply.report : null];
}

function keeperFault(cause: string): EndReport {
  return { how: 'site-fault', detail: `the process that starts jobs could not run: ${cause}` };
}
