import { GridlarkError } from '../../model/errors.ts';
import type { Source } from '../store/records.ts';
import type { Store } from '../store/store.ts';

/** The owner's group, which every site allows. No member's group can have this name. */
export const OWNER_GROUP = '(owner)';

/** Whose request this is. */
export type Caller = Pick<Source, 'user' | 'member'>;

/** Throws if the caller has been removed, as can happen during a long request. */
export function requireMembership({ user, member }: Caller, store: Store): void {
  if (member !== null && !store.members.hasToken(member))
    throw new GridlarkError('unauthorized', `${user} is no longer a member`);
}

export function requireOwner({ member }: Caller, action: string): void {
  if (member !== null)
    throw new GridlarkError('forbidden', `only the broker's owner may ${action}`);
}
