import { GridlarkError } from '../model/errors.ts';
import type { CounterOffer } from './schemas.ts';

/** A deadline or a budget is refused, and nothing was queued. */
export class RefusalError extends GridlarkError {
  constructor(
    message: string,
    readonly offers: readonly CounterOffer[],
    /** What the run times behind the refusal rest on. */
    readonly basis: string | null = null,
  ) {
    super('unmeetable', message);
  }
}
