/** Gridlark's own `srun` and other Slurm commands, for a script at a site that is not Slurm. */
import { readFileSync } from 'node:fs';
import { delimiter, dirname } from 'node:path';
import type { Environment } from '../store/records.ts';

const PROGRAMS = ['job.pl', 'commands.pl', 'srun.pl', 'srun-options.pl'];
/** Each is stood in for only where the machine has it, so that `command -v` still tells the truth. */
const IF_INSTALLED = 'sacct sacctmgr salloc sattach sbatch sinfo sprio squeue sshare sstat';
/** Slurm's commands name this file when they refuse it. */
const CONF = 'this-job-is-not-at-a-slurm-site.conf';

/** By name. They are read once, because an upgrade may replace the files. The build copies them to dist/. */
export const STAND_IN_FILES = Object.fromEntries(
  PROGRAMS.map((name) => [
    name,
    readFileSync(new URL(`programs/${name}`, import.meta.url), 'utf8'),
  ]),
);

/**
 * Shell text that gives them their names in `$gridlark_directory`, which is to be first on the PATH. A real command that is
 * called by its full path is given a configuration that it cannot read, so it never takes the job's id for one of its own.
 */
export const INSTALL_STAND_INS = `(cd "$gridlark_directory" && echo $$ >pid && echo NotSlurm >${CONF} &&
  chmod +x commands.pl srun.pl && ln srun.pl srun && ln commands.pl scontrol && ln commands.pl scancel && ln commands.pl sbcast &&
  for name in ${IF_INSTALLED}; do ! command -v $name >/dev/null || ln commands.pl $name || exit; done) || exit
export PATH GRIDLARK_SLURM_CONF="$SLURM_CONF" SLURM_CONF="$gridlark_directory/${CONF}"`;

/** Undoes that, for a job that such a script submits. */
export function withoutStandIns(environment: Environment): Environment {
  const { GRIDLARK_SLURM_CONF: conf, SLURM_CONF: unreadable, PATH = '', ...rest } = environment;
  if (conf === undefined || !unreadable?.endsWith(CONF)) return environment;
  const path = PATH.split(delimiter).filter((entry) => entry !== dirname(unreadable));
  return { ...rest, PATH: path.join(delimiter), ...(conf && { SLURM_CONF: conf }) };
}
