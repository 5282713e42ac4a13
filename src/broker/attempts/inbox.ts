import type { BatchIdentity, EndReport, SiteListener } from '../../sites/site.ts';

export type AttemptListener = Pick<
  SiteListener,
  'onBegin' | 'onPending' | 'onBatchJob' | 'onRelease' | 'onUndelivered' | 'onEnd'
>;

export interface News {
  readonly begunMs?: number;
  readonly pending?: string;
  readonly batchJob?: BatchIdentity;
  readonly released?: true;
  readonly undelivered?: { readonly report: EndReport; readonly reason: string };
  readonly end?: EndReport;
}

/** What the sites have said of attempts. Until it is on disk, this may be the only copy. */
export class Inbox {
  readonly byTag = new Map<string, News>();
  /** The tags that this process has told a site of, and the site has not yet ended. */
  readonly followed = new Set<string>();

  constructor(private readonly onFirst: () => void) {}

  readonly listener: AttemptListener = {
    onBegin: (tag, begunMs) => this.add(tag, { begunMs }),
    onPending: (tag, pending) => this.add(tag, { pending }),
    onBatchJob: (tag, batchJob) => this.add(tag, { batchJob }),
    onRelease: (tag) => this.add(tag, { released: true }),
    onUndelivered: (tag, report, reason) => this.add(tag, { undelivered: { report, reason } }),
    onEnd: (tag, end) => this.add(tag, { end }),
  };

  private add(tag: string, news: News): void {
    const first = this.byTag.size === 0;
    this.byTag.set(tag, { ...this.byTag.get(tag), ...news });
    // News that comes together shares one commit.
    if (first) this.onFirst();
  }
}
