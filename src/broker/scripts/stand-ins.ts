/** Gridlark's own `srun`, and what stands in for Slurm's other commands while a script runs. */
import { readFileSync } from 'node:fs';
import { delimiter, dirname } from 'node:path';
import type { Environment } from '../store/records.ts';
import type { ScriptRun } from './script-run.ts';

/** They are read once, because an upgrade may replace the files. The build copies them to dist/. */
const programs = (...names: string[]) =>
  Object.fromEntries(
    names.map((name) => [name, readFileSync(new URL(`programs/${name}`, import.meta.url), 'utf8')]),
  );

const COMMANDS = programs('job.pl', 'this-job.pl', 'commands.pl');
const SRUN = programs('srun.pl', 'srun-options.pl');

/** Those that work without Slurm. The others are stood in for only where the machine has them. */
const ALWAYS = ['scancel', 'scontrol', 'sbcast', 'squeue'];
const IF_INSTALLED = [
  'sacct',
  'sacctmgr',
  'salloc',
  'sattach',
  'sbatch',
  'sinfo',
  'sprio',
  'sshare',
  'sstat',
];
/** Those that may be given the id of an array. */
const AT_SLURM = ['sacct', 'sbatch', 'scancel', 'scontrol', 'squeue', 'sstat'];
/** Slurm's commands name this file when they refuse it. */
const CONF = 'this-job-is-not-at-a-slurm-site.conf';
const RESETS_PATH = /\/etc\/profile\b(?!\.d)|\bPATH=(?!.*\$\{?PATH)|\bPATH=["']?(\/usr)?\/bin/;

/** By name, for the script's own directory. */
export function standInFiles({ atSlurm, script }: ScriptRun): Record<string, string> {
  // A function outlasts any change of PATH. But `$!` would be a subshell's, so only a script that needs them gets them.
  const names = RESETS_PATH.test(script.text) ? (atSlurm ? AT_SLURM : ['srun', ...ALWAYS]) : [];
  // Bash reads this after the login scripts of `#!/bin/bash -l`, which may reset PATH.
  const bashEnv = [
    '[ -z "${GRIDLARK_BASH_ENV-}" ] || . "$GRIDLARK_BASH_ENV"',
    'gridlark_commands=${BASH_SOURCE%/*}',
    'case :$PATH: in *:"$gridlark_commands":*) ;; *) PATH=$gridlark_commands:$PATH ;; esac',
    ...names.map(
      (name) =>
        `[ ! -e "$gridlark_commands/${name}" ] || ${name}() { "$gridlark_commands/${name}" "$@"; }`,
    ),
  ];
  return {
    ...COMMANDS,
    ...(!atSlurm && SRUN),
    'bash-env': `{\n${bashEnv.join('\n')}\n} 2>/dev/null`,
  };
}

/**
 * Shell text that gives them their names in `$gridlark_directory`, and puts that first in `$gridlark_path`. Where the
 * job is not Slurm's, a real command that is called by its full path is given a configuration that it cannot read.
 */
export function installStandIns({ atSlurm }: ScriptRun): string {
  const link = (names: readonly string[], test = 'true') =>
    `for name in ${names.join(' ')}; do ! ${test} >/dev/null || ln commands.pl $name || exit; done`;
  const links = atSlurm
    ? link(AT_SLURM, '{ [ -x /usr/bin/perl ] && command -v $name; }')
    : `echo NotSlurm >${CONF} && ln srun.pl srun && ${link(ALWAYS)} && ${link(IF_INSTALLED, 'command -v $name')}`;
  return `(cd "$gridlark_directory" && chmod +x ./*.pl && ${links}) || exit
gridlark_path=$gridlark_directory:$gridlark_path
export GRIDLARK_BASH_ENV="$BASH_ENV" BASH_ENV="$gridlark_directory/bash-env"
${atSlurm ? '' : `export GRIDLARK_SLURM_CONF="$SLURM_CONF" SLURM_CONF="$gridlark_directory/${CONF}"`}`;
}

/** Undoes that, for a job that such a script submits. */
export function withoutStandIns(environment: Environment): Environment {
  const { GRIDLARK_BASH_ENV: bashEnv, GRIDLARK_SLURM_CONF: conf, ...rest } = environment;
  if (bashEnv === undefined) return environment;
  const { BASH_ENV = '', PATH = '', SLURM_CONF = '' } = environment;
  const isOurs = BASH_ENV.endsWith('/bash-env');
  const restored = {
    PATH: PATH.split(delimiter)
      .filter((entry) => !isOurs || entry !== dirname(BASH_ENV))
      .join(delimiter),
    BASH_ENV: isOurs ? bashEnv : BASH_ENV,
    SLURM_CONF: SLURM_CONF.endsWith(CONF) ? (conf ?? '') : SLURM_CONF,
  };
  return Object.fromEntries(
    Object.entries({ ...rest, ...restored }).filter(
      ([name, value]) => value || !(name in restored),
    ),
  );
}
