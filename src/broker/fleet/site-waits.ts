import type { Logger } from 'pino';
import { readSavedWaits, type SavedWaits } from '../../engine/waits/saved.ts';
import { WaitModel } from '../../engine/waits/wait-model.ts';
import { messageOf } from '../../model/errors.ts';
import type { SiteSpec } from '../../model/grid.ts';
import { kindOf } from '../../sites/kinds.ts';
import { hidesOthers, type SiteReport } from '../../sites/site.ts';
import type { HistoryRecord, WaitSource } from '../store/records.ts';
import type { Store } from '../store/store.ts';

interface Parts {
  readonly store: Store;
  readonly log: Pick<Logger, 'warn'>;
}

interface Kept {
  readonly model: WaitModel;
  /** The size of the pool that it was made for. */
  readonly cpus: number | undefined;
  /** The model's revision in the store, or -1 if the store has another model. */
  savedRevision: number;
}

/** The wait models of one site's pools. They outlast the engine and, through the store, the broker. */
export class SiteWaits {
  /** Why the site's past jobs have yet to be learnt, for users. */
  historyStatus: string | undefined;
  private readonly kept = new Map<string, Kept>();
  private source: WaitSource;
  private savedSource: WaitSource;
  private latest: { readonly report: SiteReport; readonly atMs: number } | undefined;

  constructor(
    readonly site: SiteSpec,
    private readonly parts: Parts,
  ) {
    const { store, log } = parts;
    this.source = this.savedSource = store.waits.source(site.name);
    for (const { pool, model: text } of store.waits.models(site.name)) {
      try {
        this.keep(pool, readSavedWaits(JSON.parse(text)), true);
      } catch (error) {
        log.warn(
          { site: site.name, pool },
          `what was learnt of the waits at ${site.name}/${pool} cannot be read, and is learnt afresh: ${messageOf(error)}`,
        );
        this.keep(pool, undefined, false);
        this.source = { ...this.source, history: null };
      }
    }
  }

  get history(): HistoryRecord | null {
    return this.source.history;
  }

  get identity(): string | null {
    return this.source.identity;
  }

  /** Whether the site lists no jobs but ours. */
  get hidesOthers(): boolean {
    return hidesOthers(this.latest?.report);
  }

  /** Which past jobs the models have learnt from, or why none. */
  get note(): string | undefined {
    if (kindOf(this.site).isPartner) return 'a partner shows no jobs but yours';
    return this.historyStatus ?? this.history?.note ?? this.latest?.report.cluster?.whyNoAccounting;
  }

  /** By pool, for those that take jobs by the latest report. */
  get openModels(): Map<string, WaitModel> {
    const pools = Object.keys(this.latest?.report.queues ?? {});
    return new Map(pools.map((pool) => [pool, this.kept.get(pool)!.model]));
  }

  model(pool: string): WaitModel | undefined {
    return this.kept.get(pool)?.model;
  }

  progress(pool: string): { jobsLearnt: number; guessing: boolean } {
    const { jobsLearnt = 0, isGuessing = true } = this.model(pool) ?? {};
    return { jobsLearnt, guessing: isGuessing };
  }

  /** The size of a pool. The site's own word comes first, since a grid file may list only a share. */
  cpusOf(pool: string): number | undefined {
    const { cluster, pools = [] } = this.latest?.report ?? {};
    const spec = [...pools, ...this.site.pools].find(({ name }) => name === pool);
    return (cluster?.pools[pool] ?? spec)?.cpus;
  }

  onReport(report: SiteReport, nowMs: number): void {
    this.latest = { report, atMs: nowMs };
    if (report.identity !== undefined && report.identity !== this.identity)
      this.onIdentity(report.identity);
    for (const [pool, queue] of Object.entries(report.queues ?? {})) {
      const kept = this.kept.get(pool);
      if (!kept || kept.cpus !== this.cpusOf(pool))
        this.keep(pool, kept?.model.save(), !kept || isSaved(kept));
      this.model(pool)!.onReport(queue, nowMs);
    }
  }

  /** Takes models that have learnt from the site's past, by pool, in place of the present ones. */
  onHistory(history: HistoryRecord, models: ReadonlyMap<string, SavedWaits>): void {
    this.source = { ...this.source, history };
    for (const [pool, saved] of models) {
      const model = this.keep(pool, saved, false);
      const queue = this.latest?.report.queues?.[pool];
      if (queue) model.onReport(queue, this.latest!.atMs);
    }
  }

  get isSaved(): boolean {
    return this.source === this.savedSource && [...this.kept.values()].every(isSaved);
  }

  /** Writes what has changed, all or none, and returns the length of that. */
  save(): number {
    const { store } = this.parts;
    const { site, source, savedSource } = this;
    const changed = [...this.kept].filter(([, kept]) => !isSaved(kept));
    let length = 0;
    store.transaction(() => {
      if (savedSource.identity !== null && source.identity !== savedSource.identity)
        store.waits.removeModels(site.name);
      if (source !== savedSource) store.waits.saveSource(site.name, source);
      for (const [pool, { model }] of changed) {
        const text = JSON.stringify(model.save());
        store.waits.saveModel(site.name, pool, text);
        length += text.length;
      }
    });
    this.savedSource = source;
    for (const [, kept] of changed) kept.savedRevision = kept.model.revision;
    return length;
  }

  private onIdentity(identity: string): void {
    if (this.identity === null) {
      this.source = { ...this.source, identity };
      return;
    }
    const { name } = this.site;
    this.parts.log.warn(
      { site: name },
      `the site ${name} is now ${identity}, and was ${this.identity}, so its waits are learnt afresh`,
    );
    this.source = { identity, history: null };
    this.kept.clear();
  }

  private keep(pool: string, saved: SavedWaits | undefined, isInStore: boolean): WaitModel {
    const cpus = this.cpusOf(pool);
    const model = new WaitModel(cpus, saved);
    this.kept.set(pool, { model, cpus, savedRevision: isInStore ? model.revision : -1 });
    return model;
  }
}

const isSaved = ({ model, savedRevision }: Kept) => model.revision === savedRevision;
