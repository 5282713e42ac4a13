import { join, resolve } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe } from 'vitest';
import { describeWith } from '../../test/support/needs.ts';
import { partner } from '../../test/support/partner.ts';
import { runsJobs, stagesFiles, usesAShell } from '../../test/support/site-conformance.ts';
import {
  followsEveryProcess,
  stopsItsSession,
  supervises,
} from '../../test/support/site-supervision.ts';
import { slurmLab, standingIn } from '../../test/support/slurm.ts';
import { sshd } from '../../test/support/sshd.ts';
import { BATCH_PACE } from '../model/reports.ts';
import { LocalSite } from './local/local-site.ts';
import { PartnerSite } from './partner/partner-site.ts';
import { SlurmSite } from './slurm/slurm-site.ts';
import { SshSite } from './ssh/ssh-site.ts';

describe('local', () => {
  const keeperScript = resolve('dist/keeper.js');
  const create = ({ graceMs }, listener, directory, reach) => {
    const spoolDirectory = join(directory, 'spool');
    const sites = [{ name: 's', pools: [{ name: 'main', cpus: 1 }], reach }];
    return new LocalSite({ spoolDirectory, keeperScript, graceMs, sites }, listener);
  };
  runsJobs(create);
  describe('supervision', { tags: 'slow' }, () => {
    for (const suite of [supervises, followsEveryProcess]) suite(create);
  });
});

describe('peer', { tags: 'slow' }, () => {
  let reach;
  beforeEach(async () => void ({ reach } = await partner()));
  const create = (options, listener) =>
    new PartnerSite({ name: 's', pools: [], reach }, options, listener);
  for (const suite of [runsJobs, stagesFiles]) suite(create);
});

for (const [name, tools, Site] of [
  ['ssh', ['sshd'], SshSite],
  ['slurm', ['slurm'], SlurmSite],
  ['slurm over ssh', ['slurm', 'sshd'], SlurmSite],
]) {
  describeWith(tools, name, () => {
    let server, lab;
    beforeAll(async () => {
      if (tools.includes('sshd')) server = await sshd();
      if (tools.includes('slurm')) lab = await slurmLab();
    });
    afterAll(() => Promise.all([server?.close(), lab?.close()]));

    const create = (options, listener, directory, more = {}) => {
      const env = { ...lab?.clusters[0].env, ...more.env };
      const reach = { ...(server?.reach ?? { directory }), ...more, env };
      return new Site({ name: 's', pools: [], reach }, options, listener);
    };
    for (const suite of [runsJobs, stagesFiles, usesAShell]) suite(create);
    if (name !== 'slurm over ssh')
      describe('supervision', () => {
        for (const suite of [supervises, followsEveryProcess]) suite(create);
      });
    if (name === 'ssh')
      describe('without Perl', () => {
        const withoutPerl = (options, listener, directory, more) =>
          create(options, listener, directory, { ...more, env: standingIn({ perl: 'exit 127' }) });
        supervises(withoutPerl);
        stopsItsSession(withoutPerl);
      });
    if (name === 'slurm')
      describe('at the default pace, where most polls read only the records', () =>
        runsJobs((options, ...rest) =>
          create({ ...options, reportEveryMs: BATCH_PACE.reportEveryMs }, ...rest),
        ));
  });
}
