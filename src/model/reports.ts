/** The state of a queue that is not ours: a Slurm partition's, or a partner's. */
export interface QueueReport {
  /** CPUs that a job sent now could have at once: idle, and not wanted by jobs that are waiting. */
  readonly idleCpus: number;
  /** How long recent jobs, anyone's, have waited there, or have waited so far. */
  readonly waitsMs: readonly number[];
  /** When CPUs will be free at the latest, going by the limits of the jobs that hold them. */
  readonly freeInMs?: number;
}

/** The time that is allowed for a job to reach a partner, and again for the news of its end to come back. */
export const PARTNER_TRIP_MS = 5000;

/** A partner's answer about one job. */
export interface PartnerOffer {
  /** Which of the partner's pools it speaks for. */
  readonly pool?: string;
  /** How well the partner's own site suits the job, by the rules of the `fuzzy` policy. Higher is better. */
  readonly score: number;
  /** Both count from the moment of asking, because two brokers' clocks may differ. */
  readonly startInMs: number;
  readonly finishInMs: number;
  /** Per CPU-hour. */
  readonly price: number;
  /** The odds that the partner gives the deadline, if it promises it. */
  readonly probability?: number;
}
