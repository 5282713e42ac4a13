import { formatDuration, MINUTE_MS, SECOND_MS } from '../../model/units.ts';
import type { BrokerOptions } from '../broker-options.ts';

const FIRST_PAUSE_MS = 10 * SECOND_MS;
const LONGEST_PAUSE_MS = 5 * MINUTE_MS;
/** How often the attempts at a site that is on trial are reviewed. */
const TRIAL_REVIEW_MS = 5 * SECOND_MS;
const MOST_FAULTS_MET = 3;

interface Fault {
  readonly sinceMs: number;
  /** The jobs that the site failed to start. The cause may lie in one of them, so a trial begins with others. */
  readonly jobIds: Set<string>;
  cause: string;
  onTrial: boolean;
  pauseMs: number;
  cancelTimer?: () => void;
}

/** The sites that could not start a job. Each is paused, and then on trial, until it starts one. */
export class SiteFaults {
  private readonly bySite = new Map<string, Fault>();
  /** By site and job: in how many separate faults of the site the job has failed to start. */
  private readonly faultsMet = new Map<string, number>();
  private readonly suspects: string[] = [];

  /** @param onChange hears when a site should be looked at again. */
  constructor(
    private readonly options: Pick<BrokerOptions, 'clock' | 'log'>,
    private readonly onChange: (site: string) => void,
  ) {}

  at(site: string): { onTrial: boolean; problem: string } | undefined {
    const fault = this.bySite.get(site);
    return fault && { onTrial: fault.onTrial, problem: problemOf(fault) };
  }

  /**
   * Sets the site aside for a while, unless the cause lies in the job. It does if the job fails time and
   * again at a site that has started others in between.
   */
  onFailedStart(site: string, jobId: string, cause: string, nowMs: number): 'site' | 'job' {
    const fault = this.bySite.get(site) ?? {
      sinceMs: nowMs,
      jobIds: new Set(),
      cause,
      onTrial: true,
      pauseMs: 0,
    };
    if (!fault.jobIds.has(jobId)) {
      const key = JSON.stringify([site, jobId]);
      const met = this.faultsMet.get(key) ?? 0;
      if (met >= MOST_FAULTS_MET) {
        this.faultsMet.delete(key);
        return 'job';
      }
      this.faultsMet.set(key, met + 1);
    }
    this.bySite.set(site, fault);
    fault.cause = cause;
    fault.jobIds.add(jobId);
    if (fault.onTrial) this.pause(site, fault);
    return 'site';
  }

  /** Begins a paused site's trial now. */
  endPause(site: string): void {
    const fault = this.bySite.get(site);
    if (!fault || fault.onTrial) return;
    const review = () => {
      fault.cancelTimer = this.options.clock.after(TRIAL_REVIEW_MS, review);
      this.onChange(site);
    };
    fault.cancelTimer?.();
    fault.onTrial = true;
    this.suspects.push(...fault.jobIds);
    review();
  }

  /** A command that was launched at that time has run at the site. */
  onStarted(site: string, launchedMs: number): void {
    const fault = this.bySite.get(site);
    if (!fault || launchedMs <= fault.sinceMs) return;
    fault.cancelTimer?.();
    this.bySite.delete(site);
    this.options.log.info({ site }, `the site ${site} starts jobs again`);
    this.onChange(site);
  }

  /** The jobs that failed to start at the sites whose trials begin with this round. */
  takeSuspects(): string[] {
    return this.suspects.splice(0);
  }

  close(): void {
    for (const fault of this.bySite.values()) fault.cancelTimer?.();
  }

  private pause(site: string, fault: Fault): void {
    const { clock, log } = this.options;
    fault.onTrial = false;
    fault.pauseMs = Math.min(2 * fault.pauseMs || FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
    log.warn({ site }, `the site ${site} is set aside: ${problemOf(fault)}`);
    this.onChange(site);
    fault.cancelTimer?.();
    fault.cancelTimer = clock.after(fault.pauseMs, () => this.endPause(site));
  }
}

function problemOf({ cause, onTrial, pauseMs }: Fault): string {
  const outlook = onTrial
    ? 'the next job there will show whether that is repaired'
    : `it is tried again after a pause of ${formatDuration(pauseMs)}`;
  return `it could not start a job: ${cause}; ${outlook}`;
}
