import { randomBytes } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { uptime } from 'node:os';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import type { SiteSpec } from '../../model/grid.ts';
import { SECOND_MS } from '../../model/units.ts';
import { CatchUp } from '../catch-up.ts';
import { seatOf } from '../series.ts';
import type { EndReport, Launch, Site, SiteListener } from '../site.ts';
import { NO_RECORD } from './end-report.ts';
import { connectToKeeper, KEEPER_LOG, spawnKeeper } from './keeper-link.ts';
import { gpuNamer } from './machine.ts';
import { killOrphans } from './process-group.ts';
import { receive, send, type Command, type Reply, type Standing } from './protocol.ts';
import { Spool } from './spool.ts';

/** The claimant of a tag that was written off before any keeper took it. */
const NOBODY = 'nobody';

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
  /** By the leader's tag: a series' keeper, and its tags that have not ended. */
  private readonly watched = new Map<string, { keeper: string; tags: Set<string> }>();
  /** By the leader's tag: the tags whose ends may not be on the broker's disk yet. */
  private readonly unforgotten = new Map<string, Set<string>>();
  private readonly catchUp = new CatchUp<string>();
  private ownKeeper = '';

  constructor(
    private readonly options: LocalSiteOptions,
    private readonly listener: SiteListener,
  ) {
    mkdirSync(options.spoolDirectory, { recursive: true, mode: 0o700 });
    this.spool = new Spool(options.spoolDirectory);
    this.nameGpus = gpuNamer(options.sites);
  }

  warmUp(): void {
    if (this.options.sites.length > 0) this.ownLine();
  }

  start(launch: Launch): void {
    this.startSeries(launch, []);
  }

  startSeries(leader: Launch, followers: readonly Launch[]): void {
    const line = this.ownLine();
    const tags = [leader, ...followers].map(({ tag }) => tag);
    this.watched.set(leader.tag, { keeper: this.ownKeeper, tags: new Set(tags) });
    send(line, {
      type: 'start',
      command: this.commandOf(leader),
      followers: followers.map((follower) => this.commandOf(follower)),
    });
  }

  recover({ tag }: Launch, recordedMs: number): void {
    const { leader } = seatOf(tag);
    // The keeper's one answer covers the whole series.
    if (this.watched.get(leader)?.tags.add(tag)) return;
    const keeper = this.spool.claim(leader, NOBODY);
    if (keeper === NOBODY) {
      // Claims are not flushed to disk, so after a reboot a missing one proves nothing.
      const rebooted = recordedMs < Date.now() - uptime() * SECOND_MS;
      this.listener.onEnd(
        tag,
        rebooted ? { how: 'lost', detail: 'the machine restarted' } : { how: 'unstarted' },
      );
      return;
    }
    const line =
      this.keepers.get(keeper) ??
      this.listenTo(keeper, connectToKeeper(this.spool.directory, keeper));
    this.watched.set(leader, { keeper, tags: new Set([tag]) });
    this.catchUp.add(leader);
    send(line, { type: 'watch', tag: leader });
  }

  caughtUp(): Promise<void> {
    return this.catchUp.done();
  }

  /** Waits its turn, so that the job that takes the freed CPU starts first. */
  async forget(tag: string): Promise<void> {
    await Promise.resolve();
    const { leader } = seatOf(tag);
    const tags = this.unforgotten.get(leader);
    tags?.delete(tag);
    // The records of a series serve all its jobs.
    if (tags?.size || this.watched.has(leader)) return;
    this.unforgotten.delete(leader);
    this.spool.forget(leader);
  }

  stop(tag: string): void {
    const line = this.keepers.get(this.watched.get(seatOf(tag).leader)?.keeper ?? '');
    if (line) send(line, { type: 'stop', tag });
  }

  abandon(tag: string): void {
    this.stop(tag);
  }

  close(): void {
    this.watched.clear();
    for (const line of this.keepers.values()) line.destroy();
  }

  /** Starts a keeper if this broker has none. */
  private ownLine(): Duplex {
    const line = this.keepers.get(this.ownKeeper);
    if (line) return line;
    const { keeperScript, spoolDirectory } = this.options;
    this.ownKeeper = `keeper-${randomBytes(6).toString('hex')}`;
    return this.listenTo(this.ownKeeper, spawnKeeper(keeperScript, spoolDirectory, this.ownKeeper));
  }

  private commandOf(launch: Launch): Command {
    const { tag, site, pool, gpuSlots, directory, limitMs, stdoutPath, stderrPath } = launch;
    const { sites, graceMs } = this.options;
    const gpus = this.nameGpus(site, pool, gpuSlots);
    const { env, setup } = sites.find(({ name }) => name === site)?.reach ?? {};
    const command = setup ? afterSetup(setup, launch.command) : launch.command;
    const environment = {
      ...launch.environment,
      ...env,
      ...(gpus !== undefined && { CUDA_VISIBLE_DEVICES: gpus }),
    };
    return { tag, command, directory, environment, limitMs, graceMs, stdoutPath, stderrPath };
  }

  private listenTo(keeper: string, line: Duplex): Duplex {
    this.keepers.set(keeper, line);
    receive(line, (reply: Reply) => {
      if (!this.watched.has(reply.tag)) return;
      this.report(reply.tag, standingIn(reply));
      const idle = keeper !== this.ownKeeper && this.leadersAt(keeper).length === 0;
      if (idle) line.end();
    });
    return line.on('close', () => this.onKeeperGone(keeper));
  }

  private onKeeperGone(keeper: string): void {
    this.keepers.delete(keeper);
    const detail = `the process that starts jobs has died; see ${join(this.spool.directory, KEEPER_LOG)}`;
    const lost: EndReport = keeper === this.ownKeeper ? { how: 'lost', detail } : NO_RECORD;
    for (const leader of this.leadersAt(keeper)) {
      if (!this.spool.isClaimed(leader)) {
        // Nothing ran. The leader is lost even so, or a keeper that cannot come up would be tried for ever.
        this.report(leader, [lost], { how: 'unstarted' });
        continue;
      }
      const reports = this.spool.readReports(leader);
      const hasEnded = ({ endedMs }: EndReport) => endedMs !== undefined;
      const group =
        !(reports.length > 0 && reports.every(hasEnded)) && this.spool.readGroup(leader);
      // Nothing would enforce its limit any more, or learn of its end.
      if (group) killOrphans(group);
      this.report(
        leader,
        reports.map((report) => (hasEnded(report) ? report : lost)),
        lost,
      );
    }
  }

  private leadersAt(keeper: string): string[] {
    return [...this.watched].filter(([, series]) => series.keeper === keeper).map(([tag]) => tag);
  }

  /** @param missing is for the places beyond the end of the standing. */
  private report(leader: string, standing: Standing, missing = NO_RECORD): void {
    const { tags } = this.watched.get(leader)!;
    const unforgotten = this.unforgotten.get(leader) ?? new Set();
    this.unforgotten.set(leader, unforgotten);
    for (const tag of tags) {
      const { place } = seatOf(tag);
      const { [place]: report = missing, [place - 1]: previous } = standing;
      if (report) {
        tags.delete(tag);
        unforgotten.add(tag);
        this.listener.onEnd(tag, report);
      } else if (place > 0) {
        this.listener.onBegin(tag, previous?.endedMs ?? Date.now());
      }
    }
    if (tags.size === 0) this.watched.delete(leader);
    this.catchUp.answered(leader);
  }
}

function standingIn(reply: Reply): Standing {
  if (reply.type === 'series') return reply.standing;
  return [reply.type === 'ended' ? reply.report : null];
}

/** The command stays a list of arguments, which the shell passes on without reading. */
function afterSetup(setup: string, command: readonly string[]): string[] {
  const script = 'gridlark=("$@"); set -e --; eval "${gridlark[0]}"; exec -- "${gridlark[@]:1}"';
  // The shell's complaints begin with the name that it is given here.
  return ['bash', '-c', script, "the site's setup", setup, ...command];
}
