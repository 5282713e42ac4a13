import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { defaultHome } from '../api/home.ts';
import type { Grid, SiteSpec } from '../model/grid.ts';
import { SECOND_MS } from '../model/units.ts';
import { isLocal, kindName, KINDS, loadRemoteDrivers, reportPeriodMs } from '../sites/kinds.ts';
import type { Site, SiteListener } from '../sites/site.ts';

/** The time between TERM and KILL, at most. */
export const GRACE_MS = 5 * SECOND_MS;

/** Where SSH connections are kept. There is one for each user, so `connect` serves every command. */
export const remoteStateDirectory = () => join(defaultHome(), 'remote');

/** Loads the drivers that the grid needs, and returns the functions that open its sites. */
export async function siteOpeners(
  grid: Grid,
  files: { spoolDirectory: string; probePath: string },
) {
  const LocalSite = await KINDS.local.loadDriver();
  const remoteDrivers = await loadRemoteDrivers(grid.sites);
  const keeperScript = fileURLToPath(new URL('keeper.js', import.meta.url));
  const options = { ...files, graceMs: GRACE_MS };
  return {
    openLocal: (listener: SiteListener): Site =>
      new LocalSite({ ...options, keeperScript, sites: grid.sites.filter(isLocal) }, listener),
    openRemote: (site: SiteSpec, listener: SiteListener): Site => {
      const Driver = remoteDrivers.get(kindName(site))!;
      const own = { stateDirectory: remoteStateDirectory(), reportEveryMs: reportPeriodMs(site) };
      return new Driver(site, { ...options, ...own }, listener);
    },
  };
}
