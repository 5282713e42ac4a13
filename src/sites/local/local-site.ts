import { randomBytes } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { uptime } from 'node:os';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import type { SiteSpec } from '../../model/grid.ts';
import { SECOND_MS } from '../../model/units.ts';
import { CatchUp } from '../catch-up.ts';
import type { EndReport, Launch, Site, SiteListener } from '../site.ts';
import { connectToKeeper, KEEPER_LOG, spawnKeeper } from './keeper-link.ts';
import { gpuNamer } from './machine.ts';
import { killOrphans } from './process-group.ts';
import { receive, send, type Reply } from './protocol.ts';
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
  /** Each unfinished tag, and its keeper. */
  private readonly watched = new Map<string, string>();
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

  start(launch: Launch): void {
    const { tag, site, pool, gpuSlots, directory, limitMs, stdoutPath, stderrPath } = launch;
    const { keeperScript, spoolDirectory, graceMs } = this.options;
    let line = this.keepers.get(this.ownKeeper);
    if (!line) {
      this.ownKeeper = `keeper-${randomBytes(6).toString('hex')}`;
      line = this.listenTo(
        this.ownKeeper,
        spawnKeeper(keeperScript, spoolDirectory, this.ownKeeper),
      );
    }
    const gpus = this.nameGpus(site, pool, gpuSlots);
    const { env, setup } = this.options.sites.find(({ name }) => name === site)?.reach ?? {};
    const command = setup ? afterSetup(setup, launch.command) : launch.command;
    const environment = {
      ...launch.environment,
      ...env,
      ...(gpus !== undefined && { CUDA_VISIBLE_DEVICES: gpus }),
    };
    this.watched.set(tag, this.ownKeeper);
    send(line, {
      type: 'start',
      command: { tag, command, directory, environment, limitMs, graceMs, stdoutPath, stderrPath },
    });
  }

  recover({ tag }: Launch, recordedMs: number): void {
    if (this.watched.has(tag)) return;
    const keeper = this.spool.claim(tag, NOBODY);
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
    this.watched.set(tag, keeper);
    this.catchUp.add(tag);
    send(line, { type: 'watch', tag });
  }

  caughtUp(): Promise<void> {
    return this.catchUp.done();
  }

  /** Waits its turn, so that the job that takes the freed CPU starts first. */
  async forget(tag: string): Promise<void> {
    await Promise.resolve();
    this.spool.forget(tag);
  }

  stop(tag: string): void {
    const line = this.keepers.get(this.watched.get(tag) ?? '');
    if (line) send(line, { type: 'stop', tag });
  }

  abandon(tag: string): void {
    this.stop(tag);
  }

  close(): void {
    this.watched.clear();
    for (const line of this.keepers.values()) line.destroy();
  }

  private listenTo(keeper: string, line: Duplex): Duplex {
    this.keepers.set(keeper, line);
    receive(line, (reply: Reply) => {
      if (!this.watched.has(reply.tag)) return;
      if (reply.type === 'running') this.catchUp.answered(reply.tag);
      else this.finish(reply.tag, reply.report);
      const idle = keeper !== this.ownKeeper && this.tagsOf(keeper).length === 0;
      if (idle) line.end();
    });
    return line.on('close', () => this.onKeeperGone(keeper));
  }

  private onKeeperGone(keeper: string): void {
    this.keepers.delete(keeper);
    for (const tag of this.tagsOf(keeper)) {
      const report = this.spool.readReport(tag);
      const group = report.endedMs === undefined && this.spool.readGroup(tag);
      // Nothing would enforce its limit any more, or learn of its end.
      if (group) killOrphans(group);
      const detail = `the process that starts jobs has died; see ${join(this.spool.directory, KEEPER_LOG)}`;
      this.finish(
        tag,
        report.endedMs === undefined && keeper === this.ownKeeper
          ? { how: 'lost', detail }
          : report,
      );
    }
  }

  private tagsOf(keeper: string): string[] {
    return [...this.watched].filter(([, holder]) => holder === keeper).map(([tag]) => tag);
  }

  private finish(tag: string, report: EndReport): void {
    this.watched.delete(tag);
    this.listener.onEnd(tag, report);
    this.catchUp.answered(tag);
  }
}

/** The command stays a list of arguments, which the shell passes on without reading. */
function afterSetup(setup: string, command: readonly string[]): string[] {
  const script = 'gridlark=("$@"); set -e --; eval "${gridlark[0]}"; exec -- "${gridlark[@]:1}"';
  // The shell's complaints begin with the name that it is given here.
  return ['bash', '-c', script, "the site's setup", setup, ...command];
}
