import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { defaultHome } from '../api/home.ts';
import { reportPeriodMs } from '../broker/fleet/site-health.ts';
import { isLocal, type Grid, type SiteSpec } from '../model/grid.ts';
import { SECOND_MS } from '../model/units.ts';
import { LocalSite } from '../sites/local/local-site.ts';
import { PartnerSite } from '../sites/partner/partner-site.ts';
import type { Site, SiteListener } from '../sites/site.ts';
import { SlurmSite } from '../sites/slurm/slurm-site.ts';
import { SshSite } from '../sites/ssh/ssh-site.ts';

/** Between TERM and KILL. */
export const GRACE_MS = 5 * SECOND_MS;

/** One for each user, so that `connect` serves the broker, `run` and `doctor` alike. */
export const remoteStateDirectory = () => join(defaultHome(), 'remote');

/** The driver for each kind of site. */
export function siteOpeners(grid: Grid, files: { spoolDirectory: string; probePath: string }) {
  const { spoolDirectory, probePath } = files;
  return {
    openLocal: (listener: SiteListener): Site =>
      new LocalSite(
        {
          spoolDirectory,
          keeperScript: fileURLToPath(new URL('keeper.js', import.meta.url)),
          graceMs: GRACE_MS,
          sites: grid.sites.filter(isLocal),
        },
        listener,
      ),
    openRemote: (site: SiteSpec, listener: SiteListener): Site => {
      const Driver = site.kind === 'peer' ? PartnerSite : site.kind === 'ssh' ? SshSite : SlurmSite;
      const options = {
        stateDirectory: remoteStateDirectory(),
        probePath,
        graceMs: GRACE_MS,
        reportEveryMs: reportPeriodMs(site),
      };
      return new Driver(site, options, listener);
    },
  };
}
