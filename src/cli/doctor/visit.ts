import { EventEmitter, once } from 'node:events';
import type { EndReport, Site, SiteListener, SiteReport } from '../../sites/site.ts';

/** One driver, opened for one job, and the last of each thing that it said. */
export class Visit {
  readonly site: Site;
  report: SiteReport | undefined;
  trouble: string | undefined;
  pending: string | undefined;
  end: EndReport | undefined;
  forgotten = false;
  private readonly events = new EventEmitter();

  constructor(open: (listener: SiteListener) => Site) {
    this.site = open({
      onReport: (_site, report) => this.hear({ report, trouble: undefined }),
      onTrouble: (_site, trouble) => this.hear({ trouble }),
      onPending: (_tag, pending) => this.hear({ pending }),
      onBegin: () => this.hear({ pending: undefined }),
      onUndelivered: (_tag, end, detail) => this.hear({ end: { ...end, how: 'failed', detail } }),
      onEnd: (_tag, end) => this.hear({ end }),
    });
  }

  forget(tag: string): void {
    void this.site.forget(tag).then(() => this.hear({ forgotten: true }));
  }

  /** Resolves when the condition holds, or the time is up. */
  async until(condition: () => unknown, timeoutMs: number): Promise<void> {
    const patience = new AbortController();
    const timer = setTimeout(() => patience.abort(), timeoutMs);
    const news = () =>
      once(this.events, 'news', { signal: patience.signal }).then(Boolean, () => false);
    while (!condition() && (await news()));
    clearTimeout(timer);
  }

  private hear(change: Partial<Visit>): void {
    Object.assign(this, change);
    this.events.emit('news');
  }
}
