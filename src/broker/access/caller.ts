import { GridlarkError } from '../../model/errors.ts';
import type { Source } from '../store/records.ts';
import type { Store } from '../store/store.ts';

/** Every site allows it. No member's group can have this name. */
export const OWNER_GROUP = '(owner)';

/** Whose request this is. */
export type Caller = Pick<Source, 'user' | 'member'>;

/** A long request may outlast its sender's membership. */
export function requireMembership({ user, member }: Caller, store: Store): void {
  if (member !== null && !store.members.hasToken(member))
    throw new GridlarkError('unauthorized', `${user} is no longer a member`);
}

export function requireOwner({ member }: Caller, action: string): void {
  if (member !== null)
    throw new GridlarkError('forbidden', `only the broker's owner may ${action}`);
}
