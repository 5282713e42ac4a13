import { EventEmitter, once } from 'node:events';
import type { EndReport, Site, SiteListener, SiteReport } from '../../sites/site.ts';

/** One driver, opened for one job, and the latest of each thing that it reported. */
export class SiteObserver {
  readonly site: Site;
  report: SiteReport | undefined;
  trouble: string | undefined;
  pending: string | undefined;
  end: EndReport | undefined;
  private readonly events = new EventEmitter();

  constructor(open: (listener: SiteListener) => Site) {
    this.site = open({
      onReport: (_site, report) => this.update({ report, trouble: undefined }),
      onTrouble: (_site, trouble) => this.update({ trouble }),
      onPending: (_tag, pending) => this.update({ pending }),
      onBegin: () => this.update({ pending: undefined }),
      onUndelivered: (_tag, end, detail) => this.update({ end: { ...end, how: 'failed', detail } }),
      onEnd: (_tag, end) => this.update({ end }),
    });
  }

  /** Resolves when the condition holds, or the time is up. */
  async until(condition: () => unknown, timeoutMs: number): Promise<void> {
    const timeout = new AbortController();
    const timer = setTimeout(() => timeout.abort(), timeoutMs);
    const news = () =>
      once(this.events, 'news', { signal: timeout.signal }).then(Boolean, () => false);
    while (!condition() && (await news()));
    clearTimeout(timer);
  }

  private update(change: Partial<SiteObserver>): void {
    Object.assign(this, change);
    this.events.emit('news');
  }
}
