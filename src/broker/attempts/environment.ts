/** Which of a job's variables go to which site. */
import { filled } from '../../model/sweep.ts';
import type { Environment, JobRecord } from '../store/records.ts';

/** Variables that describe a machine, a login or an allocation, and would be wrong anywhere else. */
const OF_THIS_MACHINE = new RegExp(
  `^(${[
    'PATH|(MAN|INFO|LIBRARY_|PKG_CONFIG_|MODULE)PATH|(LD|DYLD)_.*|TMPDIR|TMP|TEMP|HOST(NAME|TYPE)?',
    'HOME|USER(NAME)?|LOGNAME|SHELL|MAIL|(OLD)?PWD|SHLVL|_|TERM|DISPLAY|XAUTHORITY|KRB5CCNAME',
    '(SSH|XDG|DBUS|BASH|LMOD|_*CONDA|SLURM|SBATCH|SRUN)_.*|LOADEDMODULES|MODULESHOME|VIRTUAL_ENV',
    '(CUDA|ROCR|HIP)_VISIBLE_DEVICES',
  ].join('|')})$`,
);

export function describesThisMachine(name: string): boolean {
  return OF_THIS_MACHINE.test(name);
}

export function portable(environment: Environment): Environment {
  return Object.fromEntries(
    Object.entries(environment).filter(([name]) => !describesThisMachine(name)),
  );
}

/** The variables that the job has at every site, whatever their names. */
export function ownVariables(
  job: Pick<JobRecord, 'needs' | 'task' | 'row'>,
): Environment | undefined {
  const { env } = job.needs;
  if (!env || !job.row) return env;
  return Object.fromEntries(Object.entries(env).map(([name, value]) => [name, filled(value, job)]));
}
