import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import type { JobStatus, Member, MemberRequest, NewMember } from '../api/schemas.ts';
import { GridlarkError } from '../model/errors.ts';
import { isFinal } from '../model/job.ts';
import type { Caller } from './caller.ts';
import type { Dispatcher } from './dispatcher.ts';
import type { MemberRecord } from './store/records.ts';
import type { Store } from './store/store.ts';
import { iso, jobStatus } from './views.ts';

/** A token is 256 random bits, so a fast hash is as safe as a slow one. */
export function digestOf(token: string): string {
  return createHash('sha256').update(token).digest('hex');
}

export function sameToken(one: string, other: string): boolean {
  return timingSafeEqual(Buffer.from(digestOf(one)), Buffer.from(digestOf(other)));
}

/** Who else may use the broker. */
export class Members {
  constructor(
    private readonly dispatcher: Dispatcher,
    private readonly store: Store,
    private readonly owner: string,
  ) {}

  identify(token: string): Caller | undefined {
    const member = this.store.members.withToken(digestOf(token));
    return member && { user: member.name, member: member.name };
  }

  tokenDigest(name: string): string | undefined {
    return this.store.members.tokenDigest(name);
  }

  list(): Member[] {
    return this.store.members.all().map((member) => this.view(member));
  }

  add({ name, groups = [], replace }: MemberRequest): NewMember {
    const { dispatcher, store } = this;
    if (name === this.owner)
      throw new GridlarkError('conflict', `${name} is the broker's owner; choose another name`);
    const existing = store.members.named(name);
    if (existing && !replace) {
      throw new GridlarkError(
        'conflict',
        `${name} is a member already; --replace gives them a new token and these groups`,
      );
    }
    const token = randomBytes(32).toString('hex');
    return dispatcher.step((nowMs) => {
      const member = { name, groups: [...new Set(groups)], addedMs: existing?.addedMs ?? nowMs };
      store.members.put(member, digestOf(token));
      // Their waiting jobs were filtered by the old groups.
      if (existing) dispatcher.reload(nowMs);
      return { ...this.view(member), token };
    });
  }

  remove(name: string): JobStatus[] {
    const { dispatcher, store } = this;
    if (!store.members.named(name)) {
      throw new GridlarkError(
        'not-found',
        `there is no member "${name}"; "gridlark member list" lists them`,
      );
    }
    const cancelled = dispatcher.step((nowMs) => {
      const jobs = store.jobs({ member: name }).filter((job) => !isFinal(job.state));
      dispatcher.cancel(jobs, nowMs);
      store.members.remove(name);
      return jobs;
    });
    return cancelled.map(({ id }) => jobStatus(store.job(id)!, store));
  }

  private view({ name, groups, addedMs }: MemberRecord): Member {
    const sites = this.dispatcher.access.openSites({ user: name, member: name });
    return {
      name,
      groups: [...groups],
      sites: sites.map((site) => site.name),
      addedAt: iso(addedMs),
    };
  }
}
