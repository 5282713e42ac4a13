/** The pools that a partner may use, and what it may learn of their files. */
import { stat } from 'node:fs/promises';
import { basename } from 'node:path';
import type { PoolSpec, SiteSpec } from '../../model/grid.ts';
import { usesBrokersAccount, kindOf } from '../../sites/kinds.ts';
import { PROBE_NAME } from '../../sites/files/own-files.ts';
import type { Caller } from '../access/caller.ts';
import type { Access } from '../access/access.ts';

export interface LentPool {
  /** As the partner knows it. */
  readonly name: string;
  readonly site: SiteSpec;
  readonly spec: PoolSpec;
}

/** The pools that are open to a partner. Our own partners' pools are not, since a job is forwarded once at most. */
export function lentPools(access: Access, caller: Caller): LentPool[] {
  const sites = access.openSites(caller).filter((site) => !kindOf(site).isPartner);
  return sites.flatMap((site) =>
    site.pools
      .filter(({ cpus }) => cpus > 0)
      .map((spec) => ({ name: lentName(site, spec), site, spec })),
  );
}

export function lentName(site: SiteSpec, pool: Pick<PoolSpec, 'name'>): string {
  return `${site.name.replace(/[%/]/g, encodeURIComponent)}/${pool.name}`;
}

/** Whether the partner's probe file is here. Only a partner whose jobs could look for it is told. */
export async function seesProbe(path: string, lent: readonly LentPool[]): Promise<boolean> {
  if (!PROBE_NAME.test(basename(path)) || !lent.some(({ site }) => usesBrokersAccount(site)))
    return false;
  return stat(path).then(
    () => true,
    () => false,
  );
}
