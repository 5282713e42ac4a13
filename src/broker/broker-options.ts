import type { Logger } from 'pino';
import type { Lesson } from '../api/dashboard.ts';
import type { WhatIfChoices } from '../api/what-if.ts';
import type { Policy } from '../engine/policy.ts';
import type { Overheads } from '../model/overheads.ts';
import type { Grid, SiteSpec } from '../model/grid.ts';
import type { Json } from '../model/json.ts';
import type { Notice, Receiver } from '../model/notices.ts';
import type { Site, SiteListener } from '../sites/site.ts';
import type { HistoryFile } from './fleet/history-file.ts';
import type { HistoryResult, HistoryTask } from './history/history.ts';
import type { BodyTask, SplitBody } from './http/bodies.ts';
import type { SiteRater } from './partner/offer.ts';
import type { Environment } from './store/records.ts';
import type { Store } from './store/store.ts';
import type { QuoteResult, QuoteTask } from './submission/quotes.ts';

export interface Clock {
  now(): number;
  /** Runs the action after the delay, unless the function that it returns is called first. */
  after(delayMs: number, action: () => void): () => void;
}

/** Resolves once the receiver has taken the notice. Its errors hold no secret. */
export type SendNotice = (
  receiver: Receiver,
  notice: Notice,
  abandoned?: AbortSignal,
) => Promise<void>;

export interface Notifying {
  readonly receivers: readonly Receiver[];
  readonly send: SendNotice;
}

/** All that a broker takes from outside. `wiring/open-broker.ts` gives it the real ones. */
export interface BrokerOptions {
  /** The name that the owner's jobs carry. */
  readonly owner: string;
  readonly grid: Grid;
  readonly store: Store;
  readonly clock: Clock;
  readonly log: Logger;
  /** Hears of faults that no request was waiting on. The broker tries again by itself. */
  readonly onFault: (error: unknown) => void;
  /** Unset if the owner has named no receiver. */
  readonly notifying?: Notifying;

  /** For a request that states no directory, or no environment. */
  readonly directory: string;
  readonly environment: Environment;
  readonly logDirectory: string;
  /** Where the file system that holds the broker's probe file is mounted. */
  readonly probeRoot: string;

  readonly policy: { readonly name: string; create(): Policy; work(input: Json): Promise<Json> };
  /** Reads the policy's saved state, if it is one that learns. */
  readonly lessonsIn?: (saved: Json) => Lesson[];
  readonly whatIfChoices: WhatIfChoices;
  readonly overheads: Overheads;

  /** One driver serves all the local sites. */
  readonly openLocal: (listener: SiteListener) => Site;
  readonly openRemote: (site: SiteSpec, listener: SiteListener) => Site;
  /** By site, for those that name one. */
  readonly historyFiles: ReadonlyMap<string, HistoryFile>;
  /** Whether to read other clusters' accounting. A broker that serves one run would ask anew for each. */
  readonly readsAccounting: boolean;
  /** The share of this machine's CPUs that is in use. */
  readonly localLoad: () => number;

  /** Where partners' inputs are kept, and how much of one partner's may be there at once. */
  readonly forwardedDirectory: string;
  readonly mostInputBytes: number;
  readonly rateSite: SiteRater;

  // These run on other threads, as the policy's `work` does.
  readonly quoteOnCopy: (task: QuoteTask) => Promise<QuoteResult>;
  readonly readHistory: (task: HistoryTask, abandoned: AbortSignal) => Promise<HistoryResult>;
  readonly splitBody: (task: BodyTask) => Promise<SplitBody>;
}
