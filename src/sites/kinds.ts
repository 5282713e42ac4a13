/**
 * What each kind of site is, and which driver reaches it. To add a kind, name it in `SITE_KINDS`; the
 * compiler then asks for its row here. Its driver gets a folder beside this file.
 */
import { badInput } from '../model/errors.ts';
import { SITE_KINDS, type Reach, type SiteKind, type SiteSpec } from '../model/grid.ts';
import { BATCH_PACE } from '../model/reports.ts';
import { SECOND_MS } from '../model/units.ts';
import { suggest } from '../model/words.ts';
import type { LocalSite } from './local/local-site.ts';
import type { RemoteOptions, Site, SiteListener } from './site.ts';

/** The keys of `Reach`, as a grid file spells them. */
type Key =
  | Exclude<keyof Reach, 'directory' | `${string}${'Ms' | 'Bytes'}`>
  | 'grace'
  | 'reportEvery'
  | 'maxLog';

interface Kind<Driver> {
  /** The keys that a grid file may give such a site, besides those of every site. */
  readonly keys: readonly Key[];
  /** Those that a live broker needs. A simulation needs none. */
  readonly requiredKeys?: readonly (Key & keyof Reach)[];
  /** Jobs wait there in a queue that is not ours. */
  readonly hasForeignQueue?: true;
  /** It is another Gridlark broker. */
  readonly isPartner?: true;
  /** The default of `reportEvery`, where it is not `REPORT_EVERY_MS`. */
  readonly reportEveryMs?: number;
  /** Its jobs run as the broker's own user, unless it is reached over `ssh`. */
  readonly usesBrokersAccount?: true;
  /** What `doctor` says if the site lists no pool, and if all that it lists are closed. */
  readonly advice?: { readonly noPools: string; readonly poolsClosed?: string };
  /** A driver is loaded only to open a site, so that short commands start quickly. */
  readonly loadDriver: () => Promise<Driver>;
}

type RemoteDriver = new (spec: SiteSpec, options: RemoteOptions, listener: SiteListener) => Site;
type Kinds = { [Name in SiteKind]: Kind<Name extends 'local' ? typeof LocalSite : RemoteDriver> };

const REPORT_EVERY_MS = 10 * SECOND_MS;
const REMOTE_KEYS: readonly Key[] = ['shares', 'grace', 'reportEvery'];
const SHELL_KEYS: readonly Key[] = [
  ...REMOTE_KEYS,
  'ssh',
  'sshConfig',
  'env',
  'workdir',
  'setup',
  'maxLog',
];

export const KINDS: Readonly<Kinds> = {
  local: {
    keys: ['env', 'setup', 'maxLog'],
    usesBrokersAccount: true,
    loadDriver: async () => (await import('./local/local-site.ts')).LocalSite,
  },
  ssh: {
    keys: SHELL_KEYS,
    requiredKeys: ['ssh'],
    loadDriver: async () => (await import('./ssh/ssh-site.ts')).SshSite,
  },
  slurm: {
    keys: [...SHELL_KEYS, 'account', 'qos', 'flags', 'history', 'queriesPerMinute'],
    hasForeignQueue: true,
    reportEveryMs: BATCH_PACE.reportEveryMs,
    usesBrokersAccount: true,
    advice: {
      noPools:
        'no partition takes jobs from this account; look at "sinfo" there, and at "account" in the grid file',
      poolsClosed: 'its partitions or their nodes are down or drained; look at "sinfo -R" there',
    },
    loadDriver: async () => (await import('./slurm/slurm-site.ts')).SlurmSite,
  },
  peer: {
    keys: [...REMOTE_KEYS, 'url', 'tokenFile', 'caFile'],
    requiredKeys: ['url', 'tokenFile'],
    hasForeignQueue: true,
    isPartner: true,
    reportEveryMs: 3 * SECOND_MS,
    advice: {
      noPools:
        'offers no pool; ask its owner to resume a site, or to name your member in an "allow" list',
    },
    loadDriver: async () => (await import('./partner/partner-site.ts')).PartnerSite,
  },
};

/** A site, or the record of an attempt at one. */
type HasKind = Pick<SiteSpec, 'kind'>;

export function parseKind(text: string): SiteKind {
  const kind = SITE_KINDS.find((known) => known === text);
  if (!kind) throw badInput(`unknown kind "${text}"; ${suggest(text, SITE_KINDS)}`);
  return kind;
}

export function kindName({ kind = 'local' }: HasKind): SiteKind {
  return kind;
}

export function kindOf(site: HasKind): Kind<unknown> {
  return KINDS[parseKind(kindName(site))];
}

export function isLocal(site: HasKind): boolean {
  return kindName(site) === 'local';
}

export function hasForeignQueue(site: HasKind): boolean {
  return kindOf(site).hasForeignQueue ?? false;
}

/** Whether the site's jobs run as the broker's own user, among its own files. */
export function usesBrokersAccount(site: SiteSpec): boolean {
  return kindOf(site).usesBrokersAccount === true && site.reach?.ssh === undefined;
}

export function reportPeriodMs(site: SiteSpec): number {
  return site.reach?.reportEveryMs ?? kindOf(site).reportEveryMs ?? REPORT_EVERY_MS;
}

/** The drivers of those kinds of remote site that are among `sites`. */
export async function loadRemoteDrivers(sites: readonly SiteSpec[]) {
  const drivers = new Map<SiteKind, RemoteDriver>();
  for (const kind of sites.map(kindName).map(parseKind))
    if (kind !== 'local') drivers.set(kind, await KINDS[kind].loadDriver());
  return drivers;
}
