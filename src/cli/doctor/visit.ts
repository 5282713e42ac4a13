import { EventEmitter, once } from 'node:events';
import type { EndReport, Site, SiteListener, SiteReport } from '../../sites/site.ts';

/** One driver, opened for one job, and the last of each thing that it said. */
export class Visit {
  readonly site: Site;
  report: SiteReport | undefined;
  reports = 0;
  trouble: string | undefined;
  pending: string | undefined;
  end: EndReport | undefined;
  private readonly events = new EventEmitter();

  constructor(open: (listener: SiteListener) => Site) {
    const hear = (change: Partial<Visit>) => {
      Object.assign(this, change);
      this.events.emit('news');
    };
    this.site = open({
      onReport: (_site, report) => hear({ report, reports: this.reports + 1, trouble: undefined }),
      onTrouble: (_site, trouble) => hear({ trouble }),
      onPending: (_tag, pending) => hear({ pending }),
      onBegin: () => hear({ pending: undefined }),
      onEnd: (_tag, end) => hear({ end }),
    });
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
}
