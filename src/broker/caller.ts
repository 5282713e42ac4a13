import { GridlarkError } from '../model/errors.ts';
import type { Source } from './store/records.ts';

/** Whose request this is. */
export type Caller = Pick<Source, 'user' | 'member'>;

export function requireOwner({ member }: Caller, action: string): void {
  if (member !== null)
    throw new GridlarkError('forbidden', `only the broker's owner may ${action}`);
}
