import { isAbsolute, join, relative } from 'node:path';
import type { Grid, Share, SiteSpec } from '../../model/grid.ts';
import { isLocal, usesBrokersAccount, kindOf } from '../../sites/kinds.ts';
import type { Needs } from '../../job-options/stored.ts';
import type { JobSpec } from '../../model/job.ts';
import { OWNER_GROUP, type Caller } from './caller.ts';
import { isSlurm, placementOf, type PlacedNeeds } from './placement.ts';
import type { Source } from '../store/records.ts';
import type { Store } from '../store/store.ts';
import { ACCOUNTS_HOME } from '../terminal/request.ts';

/** The grid with what its sites have reported. */
export interface KnownGrid {
  readonly grid: Grid;
  /** The sites that see the broker's probe file. */
  readonly seeingProbe: readonly string[];
}

/** What the engine must know of a job beyond its options: whose it is, and where it may go. */
export type JobAccess = Pick<JobSpec, 'user' | 'inputBytes' | 'offers' | keyof SiteAccess>;

type SiteAccess = Pick<
  JobSpec,
  'groups' | 'barred' | 'timeLimits' | 'conditions' | 'layout' | 'inputAt'
>;

/** Without `needs`, it stands for any job from that source. */
type Applicant = Source & { readonly needs?: PlacedNeeds & Pick<Needs, 'terminal'> };

const MOST_ANSWERS_KEPT = 1000;

/** Which sites and pools a job may use, given who sent it, where its files are and what it asks of Slurm. */
export class Access {
  /** The answers so far. Each is as large as the grid, so the many jobs from one place share one. */
  private known: { readonly grid?: Grid; readonly answers: Map<string, SiteAccess> } = {
    answers: new Map(),
  };

  /** @param probeRoot where the file system that holds the broker's probe file is mounted. */
  constructor(
    private readonly sites: KnownGrid,
    private readonly store: Store,
    private readonly probeRoot: string,
  ) {}

  openSites(caller: Caller): SiteSpec[] {
    const names = [caller.user, ...this.groupsOf(caller).map((group) => `@${group}`)];
    return this.sites.grid.sites.filter(({ allow }) => allow?.some((name) => names.includes(name)));
  }

  of(source: Applicant): JobAccess {
    const { user, files, offers } = source;
    const { groups, barred, timeLimits, conditions, layout, inputAt } = this.siteAccessOf(source);
    return {
      user,
      groups,
      barred,
      timeLimits,
      conditions,
      inputAt,
      inputBytes: files?.inputBytes,
      offers: offers ?? undefined,
      ...(layout && { layout }),
    };
  }

  /** The site's name for the job's directory, or null if it would not run there in place. */
  directoryAt(site: SiteSpec, source: Applicant): string | null {
    const mayUseHome = source.needs?.terminal && !source.files;
    return this.sharedDirectoryAt(site, source) ?? (mayUseHome ? ACCOUNTS_HOME : null);
  }

  private sharedDirectoryAt(site: SiteSpec, { directory, files }: Source): string | null {
    if (isLocal(site)) return directory;
    const stated = site.reach?.shares;
    if (stated) return translate(directory, stated);
    if (usesBrokersAccount(site)) return directory;
    // Declared files are copied unless the grid file lists the directory as shared.
    if (files || !this.sites.seeingProbe.includes(site.name)) return null;
    return translate(directory, [{ here: this.probeRoot, there: this.probeRoot }]);
  }

  /** Whether files may be copied for this caller. Copying runs as the broker's account, so it needs that trust. */
  mayStage(source: Pick<Source, 'user' | 'member' | 'forwardedAs'>): boolean {
    if (source.member === null || source.forwardedAs !== null) return true;
    return this.openSites(source).some(usesBrokersAccount);
  }

  private siteAccessOf(source: Applicant): SiteAccess {
    const { grid } = this.sites;
    if (this.known.grid !== grid || this.known.answers.size > MOST_ANSWERS_KEPT)
      this.known = { grid, answers: new Map() };
    const { user, member, directory, files, forwardedAs } = source;
    const groups = this.groupsOf(source);
    const needs = placedNeeds(source.needs, grid);
    const key = JSON.stringify([
      user,
      member,
      groups,
      directory,
      !files,
      !source.needs?.terminal,
      forwardedAs === null,
      needs,
    ]);
    const known = this.known.answers.get(key);
    if (known) return known;

    const placed =
      needs &&
      placementOf(needs, {
        sites: grid.sites,
        open: this.openSites(source),
        isMember: member !== null,
      });
    const unreachable = grid.sites.flatMap((site) => {
      const reason = this.whyBarred(site, source);
      return reason === undefined ? [] : { site: site.name, reason };
    });
    const barred = [...unreachable, ...(placed?.barred ?? [])];
    const near = (site: SiteSpec) => this.directoryAt(site, source) !== null;
    const answer = {
      groups,
      barred: barred.length > 0 ? barred : undefined,
      timeLimits: placed?.timeLimits.length ? placed.timeLimits : undefined,
      conditions: placed?.conditions.length ? placed.conditions : undefined,
      layout: placed?.layout,
      inputAt: files ? grid.sites.filter(near).map(({ name }) => name) : undefined,
    };
    this.known.answers.set(key, answer);
    return answer;
  }

  private whyBarred(site: SiteSpec, source: Applicant): string | undefined {
    if (kindOf(site).isPartner && source.needs?.terminal) return 'a shell does not go to a partner';
    if (kindOf(site).isPartner && source.forwardedAs !== null)
      return 'a job is forwarded once at most';
    if (this.directoryAt(site, source) !== null) return undefined;
    if (!source.files)
      return `it does not see ${source.directory}; declare the job's files with --input and --output, or list the directory under the site's "shares"`;
    return this.mayStage(source)
      ? undefined
      : "files are carried only for members who may run jobs on the broker's own account";
  }

  private groupsOf({ member }: Caller): readonly string[] {
    return member === null ? [OWNER_GROUP] : (this.store.members.withId(member)?.groups ?? []);
  }
}

/** Only what bears on where the job may go, so that jobs share answers. Nothing, if none of it does. */
function placedNeeds(needs: PlacedNeeds | undefined, { sites }: Grid): PlacedNeeds | undefined {
  if (!needs || !(needs.place ?? needs.layout ?? sites.some(isSlurm))) return undefined;
  const { cpus, memoryBytes, gpus, gpuType, nodes, layout, site, place } = needs;
  return { cpus, memoryBytes, gpus, gpuType, nodes, layout, site, place };
}

/** The directory's path at the site, by the deepest share that holds it. */
function translate(directory: string, shares: readonly Share[]): string | null {
  for (const { here, there } of shares.toSorted((a, b) => b.here.length - a.here.length)) {
    const rest = relative(here, directory);
    if (isWithin(rest)) return join(there, rest);
  }
  return null;
}

/** Whether a normalised path stays inside the directory that it is counted from. */
export function isWithin(path: string): boolean {
  return path !== '..' && !path.startsWith('../') && !isAbsolute(path);
}
