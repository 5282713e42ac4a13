import { SECOND_MS } from '../../model/units.ts';
import { isLocal } from '../../sites/kinds.ts';
import type { Site } from '../../sites/site.ts';
import type { BrokerOptions } from '../broker-options.ts';
import type { NewAttempt } from '../store/records.ts';

const PATIENCE_MS = 5 * SECOND_MS;

/** Has sites remove what they hold of ended attempts. What a broker leaves undone, the next one repeats. */
export class Cleanup {
  private readonly underWay = new Set<Promise<void>>();

  constructor(private readonly options: BrokerOptions) {}

  remove(site: Site, attempt: NewAttempt): void {
    const { store, onFault } = this.options;
    const noted = site
      .forget(attempt.tag)
      .then(() => {
        if (!isLocal(attempt)) store.attempts.setLeftover(attempt, null);
      })
      .catch(onFault)
      .finally(() => this.underWay.delete(noted));
    this.underWay.add(noted);
  }

  /** Resolves when the sites are clean, or have had a few seconds. */
  finish(): Promise<void> {
    return new Promise((resolve) => {
      const cancel = this.options.clock.after(PATIENCE_MS, resolve);
      void Promise.all(this.underWay).then(cancel).then(resolve);
    });
  }
}
