import type { ListedJob, QueueReport } from '../../model/reports.ts';
import { laterOf, type WaitForecast } from './forecast.ts';
import { OfferRecord } from './offer-record.ts';
import { ResourceWaits } from './resource-waits.ts';
import type { SavedWaits } from './saved.ts';
import type { Added } from './situation.ts';

/** With fewer waits than this, a forecast counts as a guess. */
const GUESSING_BELOW = 100;

interface Size {
  readonly cpus: number;
  readonly gpus?: number;
  readonly limitMs: number;
}

/**
 * All that is known of the waits in one pool whose queue is not ours. A job that needs GPUs waits for those too,
 * so they have a second model, which sees only such jobs and counts their GPUs in place of their CPUs.
 */
export class WaitModel {
  readonly offers = new OfferRecord(() => this.offerRevision++);
  private offerRevision = 0;
  private hidesOthers = false;
  private readonly forCpus: ResourceWaits;
  private forGpus: ResourceWaits | undefined;

  /** @param cpus the size of the whole pool at the site, if it is known. */
  constructor(
    readonly cpus = 0,
    saved?: SavedWaits,
  ) {
    this.forCpus = new ResourceWaits(cpus, saved?.cpus);
    if (saved?.gpus) this.forGpus = new ResourceWaits(0, saved.gpus);
    if (saved) this.offers.restore(saved.offers);
  }

  /** Grows when there is something new to save. */
  get revision(): number {
    return this.forCpus.revision + (this.forGpus?.revision ?? 0) + this.offerRevision;
  }

  get jobsLearnt(): number {
    return this.forCpus.jobsLearnt;
  }

  get isGuessing(): boolean {
    return this.evidenceFor({}).isGuessing;
  }

  get idleCpus(): number {
    return this.forCpus.idleCpus;
  }

  /** Latest first. */
  get recentWaitsMs(): readonly number[] {
    return this.forCpus.recentWaitsMs;
  }

  /** The idle CPUs that no waiting job wants. */
  get spareCpus(): number {
    return this.forCpus.spareCpus;
  }

  /** The CPUs that our account's listed jobs hold or wait for. */
  get ownCpus(): number {
    return this.forCpus.ownCpus;
  }

  /** How many waits a job's forecast rests on. */
  evidenceFor({ gpus }: Pick<Size, 'gpus'>): { jobsLearnt: number; isGuessing: boolean } {
    const { jobsLearnt } = gpus && this.forGpus ? this.forGpus : this.forCpus;
    return { jobsLearnt, isGuessing: jobsLearnt < GUESSING_BELOW };
  }

  /** Whether jobs with about as many CPUs and as long a limit have been seen to start. */
  isFamiliar(size: Size): boolean {
    return this.forCpus.isFamiliar(size);
  }

  /** The wait of a job of ours, if it were submitted now. Changes nothing. */
  forecast(size: Size, nowMs: number, added?: Added): WaitForecast {
    const { cpus, gpus, limitMs } = size;
    const forCpus = this.forCpus.forecast(size, nowMs, added);
    if (!gpus || !this.forGpus) return forCpus;
    const addedGpus = added && {
      ...added,
      cpus: Math.trunc((added.cpus * gpus) / Math.max(1, cpus)),
    };
    return laterOf(forCpus, this.forGpus.forecast({ cpus: gpus, limitMs }, nowMs, addedGpus));
  }

  /** Call it before a history is learnt for a site whose reports will show no jobs but ours. */
  hideOthers(): void {
    this.hidesOthers = true;
    this.forCpus.hideOthers();
    this.forGpus?.hideOthers();
  }

  /** Reads neither the job's start nor its end. */
  onSubmit(job: ListedJob): WaitForecast {
    const forCpus = this.forCpus.onSubmit(job);
    return job.gpus ? laterOf(forCpus, this.gpuWaits().onSubmit(byGpus(job))) : forCpus;
  }

  onStart(id: string, nowMs: number): void {
    this.forCpus.onStart(id, nowMs);
    this.forGpus?.onStart(id, nowMs);
  }

  /** The job has ended, or has left without starting. */
  onEnd(id: string, nowMs: number): void {
    this.forCpus.onEnd(id, nowMs);
    this.forGpus?.onEnd(id, nowMs);
  }

  onReport(report: QueueReport, nowMs: number): void {
    this.forCpus.onReport(report, nowMs);
    if (!report.gpus) return;
    const jobs = report.jobs.filter((job) => job.gpus).map(byGpus);
    this.gpuWaits().onReport(
      { ...report, idleCpus: report.gpus.idle, jobs },
      nowMs,
      report.gpus.all,
    );
  }

  /** The jobs that wait and run are left out, since the next report lists them. */
  save(): SavedWaits {
    return this.saveWith(true);
  }

  /** Far smaller than `save`, and enough for a copy that only forecasts. */
  saveForForecasts(): SavedWaits {
    return this.saveWith(false);
  }

  private saveWith(examples: boolean): SavedWaits {
    const gpus = this.forGpus?.save(examples) ?? null;
    return { version: 1, cpus: this.forCpus.save(examples), gpus, offers: this.offers.save() };
  }

  private gpuWaits(): ResourceWaits {
    this.forGpus ??= new ResourceWaits();
    if (this.hidesOthers) this.forGpus.hideOthers();
    return this.forGpus;
  }
}

function byGpus(job: ListedJob): ListedJob {
  return { ...job, cpus: job.gpus! };
}
