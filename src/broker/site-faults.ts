import { formatDuration, MINUTE_MS, SECOND_MS } from '../model/units.ts';
import type { Clock } from './clock.ts';

const FIRST_PAUSE_MS = 10 * SECOND_MS;
const LONGEST_PAUSE_MS = 5 * MINUTE_MS;
/** How often the attempts at a site that is on trial are reviewed. */
const TRIAL_REVIEW_MS = 5 * SECOND_MS;
const MOST_FIRST_FAILURES = 3;

interface Fault {
  readonly sinceMs: number;
  /** The jobs that the site failed to start. The cause may lie in one of them, so a trial begins with others. */
  readonly jobIds: Set<string>;
  cause: string;
  onTrial: boolean;
  pauseMs: number;
  cancelTimer?: () => void;
}

interface Options {
  readonly clock: Clock;
  readonly onWarning: (message: string) => void;
}

/** The sites that could not start a job. Each is paused, and then on trial, until it starts one. */
export class SiteFaults {
  private readonly bySite = new Map<string, Fault>();
  /** By site and job: how often the job was the first to fail there. */
  private readonly firstFailures = new Map<string, number>();
  private readonly suspects: string[] = [];

  /** @param onChange hears when a site should be looked at again. */
  constructor(
    private readonly options: Options,
    private readonly onChange: (site: string) => void,
  ) {}

  at(site: string): { onTrial: boolean; problem: string } | undefined {
    const fault = this.bySite.get(site);
    return fault && { onTrial: fault.onTrial, problem: problemOf(fault) };
  }

  /**
   * Sets the site aside for a while, unless the cause lies in the job. It does if the job is time and
   * again the first to fail at a site that has started others in between.
   */
  onFailedStart(site: string, jobId: string, cause: string, nowMs: number): 'site' | 'job' {
    let fault = this.bySite.get(site);
    if (!fault) {
      const key = JSON.stringify([site, jobId]);
      const times = this.firstFailures.get(key) ?? 0;
      if (times >= MOST_FIRST_FAILURES) {
        this.firstFailures.delete(key);
        return 'job';
      }
      this.firstFailures.set(key, times + 1);
      fault = { sinceMs: nowMs, jobIds: new Set(), cause, onTrial: true, pauseMs: 0 };
      this.bySite.set(site, fault);
    }
    fault.cause = cause;
    fault.jobIds.add(jobId);
    if (fault.onTrial) this.pause(site, fault);
    return 'site';
  }

  /** A command that was launched at that time has run at the site. */
  onStarted(site: string, launchedMs: number): void {
    const fault = this.bySite.get(site);
    if (!fault || launchedMs <= fault.sinceMs) return;
    fault.cancelTimer?.();
    this.bySite.delete(site);
    this.options.onWarning(`the site ${site} starts jobs again`);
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
    const { clock, onWarning } = this.options;
    fault.onTrial = false;
    fault.pauseMs = Math.min(2 * fault.pauseMs || FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
    onWarning(`the site ${site} is set aside: ${problemOf(fault)}`);
    this.onChange(site);

    const review = () => {
      fault.cancelTimer = clock.after(TRIAL_REVIEW_MS, review);
      this.onChange(site);
    };
    fault.cancelTimer?.();
    fault.cancelTimer = clock.after(fault.pauseMs, () => {
      fault.onTrial = true;
      this.suspects.push(...fault.jobIds);
      review();
    });
  }
}

function problemOf({ cause, onTrial, pauseMs }: Fault): string {
  const outlook = onTrial
    ? 'the next job there will show whether that is repaired'
    : `it is tried again after a pause of ${formatDuration(pauseMs)}`;
  return `it could not start a job: ${cause}; ${outlook}`;
}
