import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import type { Member, MemberRequest, NewMember } from '../../api/schemas.ts';
import { GridlarkError } from '../../model/errors.ts';
import type { BrokerParts } from '../broker.ts';
import type { Caller } from './caller.ts';
import { cancelAll } from '../changes/cancel.ts';
import { statusesOf, type JobPages } from '../queries/listing.ts';
import { Locks } from '../changes/locks.ts';
import type { Sliced } from '../slices.ts';
import type { MemberRecord } from '../store/records.ts';
import type { Store } from '../store/store.ts';
import { iso } from '../queries/job-views.ts';

/** The stored form of a token. A token is 256 random bits, so a fast hash is as safe as a slow one. */
export function digestOf(token: string): string {
  return createHash('sha256').update(token).digest('hex');
}

export function sameToken(one: string, other: string): boolean {
  return timingSafeEqual(Buffer.from(digestOf(one)), Buffer.from(digestOf(other)));
}

/** The members: those besides the owner who may use the broker. */
export class Members {
  private readonly store: Store;
  private readonly names = new Locks();

  constructor(private readonly parts: BrokerParts) {
    this.store = parts.store;
  }

  identify(token: string): Caller | undefined {
    const member = this.store.members.withToken(digestOf(token));
    return member && callerOf(member);
  }

  withId(id: string): Caller | undefined {
    const member = this.store.members.withId(id);
    return member && callerOf(member);
  }

  tokenDigest(id: string): string | undefined {
    return this.store.members.tokenDigest(id);
  }

  list(): Member[] {
    return this.store.members.all().map((member) => this.view(member));
  }

  add(request: MemberRequest): Promise<NewMember> {
    return this.names.hold([request.name], () => this.addNow(request));
  }

  private async addNow({ name, groups = [], replace }: MemberRequest): Promise<NewMember> {
    const { dispatcher, clock } = this.parts;
    if (name === this.parts.owner)
      throw new GridlarkError('conflict', `${name} is the broker's owner; choose another name`);
    const existing = this.store.members.named(name);
    if (existing && !replace) {
      throw new GridlarkError(
        'conflict',
        `${name} is a member already; --replace gives them a new token and these groups`,
      );
    }
    const token = randomBytes(32).toString('hex');
    // Whoever had the name before had another id, so their jobs stay theirs.
    const { id = `${name}#${randomBytes(8).toString('hex')}`, addedMs = clock.now() } =
      existing ?? {};
    const member = { id, name, groups: [...new Set(groups)], addedMs };
    await dispatcher.change(this.put(member, token, Boolean(existing)));
    return { ...this.view(member), token };
  }

  remove(name: string): Promise<JobPages> {
    return this.names.hold([name], () => this.removeNow(name));
  }

  /** Removes a member last, after their jobs are cancelled, so that it can be repeated after a crash. */
  private async removeNow(name: string): Promise<JobPages> {
    const { store, dispatcher, locks } = this.parts;
    const member = store.members.named(name);
    if (!member) {
      throw new GridlarkError(
        'not-found',
        `there is no member "${name}"; "gridlark member list" lists them`,
      );
    }
    dispatcher.step(() => store.members.revokeToken(member.id));
    // Requests of theirs that are under way may still queue jobs.
    await locks.drained();
    return statusesOf(await dispatcher.change(this.cancelAndRemove(member)), this.parts);
  }

  private *put(member: MemberRecord, token: string, mayHaveJobs: boolean): Sliced {
    const { store, scheduler } = this.parts;
    store.members.put(member, digestOf(token));
    // Their jobs were filtered by the old groups.
    for (const page of mayHaveJobs ? store.pages({ member: member.id, unfinished: true }) : []) {
      scheduler.update(page);
      yield page.length;
    }
  }

  private *cancelAndRemove(member: MemberRecord): Sliced<string[]> {
    const { store, arrivals } = this.parts;
    yield* arrivals.settled();
    const ids = yield* cancelAll(store.pages({ member: member.id, unfinished: true }), this.parts);
    store.members.remove(member.name);
    return ids;
  }

  private view(member: MemberRecord): Member {
    const { name, groups, addedMs } = member;
    return {
      name,
      groups: [...groups],
      sites: this.parts.access.openSites(callerOf(member)).map((site) => site.name),
      addedAt: iso(addedMs),
    };
  }
}

const callerOf = ({ name, id }: MemberRecord): Caller => ({ user: name, member: id });
