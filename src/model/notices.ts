import type { FinalState } from './job.ts';

/** What a receiver can ask to be told of. `failed` is an end in any state but `completed`. */
export const NOTICE_TOPICS = ['ended', 'failed', 'at-risk'] as const;

export type NoticeTopic = (typeof NOTICE_TOPICS)[number];

/** An entry of a grid file's `notify`. */
export interface Receiver {
  /** For messages. It never holds the command or the URL, which may be secret. */
  readonly label: string;
  /** Unsent notices are stored under this. */
  readonly key: string;
  readonly on: readonly NoticeTopic[];
  readonly timeoutMs: number;
  readonly target:
    { readonly command: string; readonly directory: string } | { readonly webhook: string };
}

/** What a notice is about. */
export interface NoticeSubject {
  readonly kind: 'job' | 'array' | 'pipeline';
  /** The id of the job or array. */
  readonly job: string | null;
  /** The id of the pipeline's batch. */
  readonly batch: string | null;
  readonly name: string;
  readonly user: string;
  readonly directory: string;
}

export type EndCounts = Partial<Record<FinalState | 'skipped', number>>;

export interface EndNews extends NoticeSubject {
  readonly event: 'ended';
  readonly state: FinalState | 'skipped';
  readonly counts: EndCounts;
  /** How many jobs ended after their deadlines. */
  readonly late: number;
  readonly reason: string | null;
}

export interface RiskNews extends NoticeSubject {
  readonly event: 'at-risk';
  readonly deadline: string;
  readonly overdue: boolean;
  readonly reason: string;
}

export type News = (EndNews | RiskNews | { readonly event: 'test' }) & { readonly text: string };

/** What a receiver is sent. A repeat has the same id. */
export type Notice = News & { readonly id: string; readonly at: string };
