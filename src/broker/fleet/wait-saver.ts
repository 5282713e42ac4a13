import { messageOf } from '../../model/errors.ts';
import { MINUTE_MS, SECOND_MS } from '../../model/units.ts';
import type { BrokerOptions } from '../broker-options.ts';
import type { SiteWaits } from './site-waits.ts';

/** News that comes together shares one save. */
const LEAST_DELAY_MS = SECOND_MS;
/** Saving takes at most about this share of the time, and writes about this much a second, which spares the disk. */
const SHARE_OF_TIME = 0.01;
const BYTES_A_SECOND = 20_000;
const LONGEST_REST_MS = 5 * MINUTE_MS;
const RETRY_MS = MINUTE_MS;

/** Decides when wait models are saved. That is never within a step, so a write that fails costs no job anything. */
export class WaitSaver {
  private readonly sites: SiteWaits[] = [];
  private restUntilMs = -Infinity;
  private cancelSave: (() => void) | undefined;
  private isFailing = false;

  constructor(private readonly parts: Pick<BrokerOptions, 'clock' | 'log'>) {}

  add(site: SiteWaits): void {
    this.sites.push(site);
  }

  saveSoon(): void {
    if (this.cancelSave || this.sites.every(({ isSaved }) => isSaved)) return;
    const { clock } = this.parts;
    const restMs = Math.min(LONGEST_REST_MS, this.restUntilMs - clock.now());
    this.cancelSave = clock.after(Math.max(LEAST_DELAY_MS, restMs), () => this.saveNow());
  }

  saveNow(): void {
    if (!this.save()) this.saveSoon();
  }

  close(): void {
    this.save();
  }

  /** Returns whether it succeeded. */
  private save(): boolean {
    const { clock, log } = this.parts;
    this.cancelSave?.();
    this.cancelSave = undefined;
    const beganMs = clock.now();
    try {
      let bytes = 0;
      for (const site of this.sites) if (!site.isSaved) bytes += site.save();
      const tookMs = clock.now() - beganMs;
      const restMs = Math.max(tookMs / SHARE_OF_TIME, (bytes / BYTES_A_SECOND) * SECOND_MS);
      this.restUntilMs = clock.now() + Math.ceil(restMs);
      this.isFailing = false;
    } catch (error) {
      if (!this.isFailing)
        log.warn(`what has just been learnt of waits is not saved yet: ${messageOf(error)}`);
      this.restUntilMs = clock.now() + RETRY_MS;
      this.isFailing = true;
    }
    return !this.isFailing;
  }
}
