import { GridlarkError } from '../model/errors.ts';
import type { Offer } from './schemas.ts';

/** A deadline or a budget cannot be met, and nothing was queued. */
export class RefusalError extends GridlarkError {
  constructor(
    message: string,
    readonly offers: readonly Offer[],
  ) {
    super('unmeetable', message);
  }
}
