import type { TerminalAccess } from '../../api/terminal.ts';
import { GridlarkError } from '../../model/errors.ts';
import { usesBrokersAccount } from '../../sites/kinds.ts';
import { exportAll, quoteAll } from '../../sites/shell/shell-text.ts';
import { isSlurm } from '../access/placement.ts';
import type { BrokerParts } from '../broker.ts';
import { shownState } from '../queries/job-views.ts';
import type { AttemptRecord, JobRecord } from '../store/records.ts';
import { relayCommand } from './programs.ts';
import { ACCOUNTS_HOME } from './request.ts';

/** With these, a client on this machine finds the same programs and the same cluster as the broker does. */
const FROM_THE_BROKER = /^(PATH|LD_LIBRARY_PATH|SLURM_CONF(_SERVER)?)$/;

/** How a client reaches a running shell. The broker has no part in the connection, so it may restart meanwhile. */
export function terminalAccessTo(
  job: JobRecord,
  { store, fleet, environment }: BrokerParts,
): TerminalAccess {
  const { terminal } = job.needs;
  const attempt = store.attempts.latest(job);
  if (!terminal || !attempt || shownState(job) !== 'running')
    throw new GridlarkError('conflict', `job ${job.id} is not a running shell`);
  const site = fleet.site(attempt.site);
  const { ssh, sshConfig, env } = site.reach ?? {};
  const inherited = Object.entries(usesBrokersAccount(site) ? environment : {}).filter(([name]) =>
    FROM_THE_BROKER.test(name),
  );
  const command = [...(isSlurm(site) ? stepIn(attempt) : []), ...relayCommand(terminal)];
  return {
    site: site.name,
    inHome: attempt.directory === ACCOUNTS_HOME,
    ssh,
    sshConfig,
    script: `${exportAll({ ...Object.fromEntries(inherited), ...env })}\nexec ${quoteAll(command)}`,
  };
}

/** Runs a command on the job's first node, as a step that takes nothing from the user's own steps. */
function stepIn({ jobId, batchJob }: AttemptRecord): string[] {
  if (!batchJob?.node)
    throw new GridlarkError('conflict', `Slurm has yet to name the node of job ${jobId}`);
  // Before 20.11 Slurm refuses --overlap, where its steps overlap anyway. It ignores the variable.
  return [
    ...['env', 'SLURM_OVERLAP=1', 'srun', `--jobid=${batchJob.id}`, `--nodelist=${batchJob.node}`],
    ...['--nodes=1', '--ntasks=1', '--cpus-per-task=1', '--mem=0', '--gres=none', '--mpi=none'],
    ...['--job-name=gridlark-shell', '--chdir=/', '--export=ALL', '--quiet'],
  ];
}
