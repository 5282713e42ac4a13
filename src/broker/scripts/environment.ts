/** The variables that a batch script starts with. */
import { hostname } from 'node:os';
import { posix } from 'node:path';
import { SECOND_MS } from '../../model/units.ts';
import { allocationOf } from '../../sbatch/allocation.ts';
import { allocationVariables, ownVariables, SCRIPT_VARIABLE } from '../../sbatch/variables.ts';
import { exportAll, quote } from '../../sites/shell/shell-text.ts';
import { jobName, type Environment } from '../store/records.ts';
import type { ScriptRun } from './script-run.ts';
import { withoutStandIns } from './stand-ins.ts';
import { ownSlurmId } from './streams.ts';

/** What a login starts from. */
export const OF_THE_ACCOUNT = ['HOME', 'USER', 'LOGNAME', 'SHELL'];
const DEFAULT_PATH = '/usr/local/bin:/usr/bin:/bin';
/** The end that Slurm gives a job with no limit. */
const YEAR_SECONDS = 365 * 24 * 3600;

/** What is left of a submitter's variables without those that describe a job which it is itself running in. */
export function outsideAnyJob(environment: Environment): Environment {
  const entries = Object.entries(withoutStandIns(environment));
  return Object.fromEntries(entries.filter(([name]) => !SCRIPT_VARIABLE.test(name)));
}

/** @param inherited is empty at a site that the submitter's variables do not go to. */
export function exportedEnvironment({ exports, logsIn }: ScriptRun, inherited: Environment) {
  const { all, named, login } = exports;
  if (all) return { ...inherited, ...named };
  const kept = Object.entries(inherited).filter(
    ([name]) => name.startsWith('SLURM_') || (login && OF_THE_ACCOUNT.includes(name)),
  );
  return {
    ...Object.fromEntries(kept),
    ...('PATH' in inherited && !logsIn && { PATH: DEFAULT_PATH }),
    ...named,
  };
}

/** Shell text that sets Slurm's variables. A real Slurm has already set those for the allocation, which stand. */
export function setSlurmVariables(run: ScriptRun): string {
  const { job, attempt, script, options, atSlurm, held } = run;
  const { faults = 0, failures = 0, timeouts = 0 } = job.setbacks ?? {};
  const { array } = script;
  const known = {
    ...(!atSlurm && {
      ...allocationVariables(options, held),
      SLURM_JOB_ID: ownSlurmId(job),
      SLURM_JOBID: ownSlurmId(job),
      SLURM_CLUSTER_NAME: attempt.site,
      SLURM_JOB_PARTITION: attempt.pool,
      SLURM_TOPOLOGY_ADDR_PATTERN: 'node',
      ENVIRONMENT: 'BATCH',
    }),
    ...ownVariables(options),
    SLURM_JOB_NAME: jobName(job),
    SLURM_SUBMIT_HOST: hostname(),
    SLURM_RESTART_COUNT: faults + failures + timeouts || undefined,
    ...(job.task !== null && {
      SLURM_ARRAY_JOB_ID: job.submissionId,
      SLURM_ARRAY_TASK_ID: job.task,
      SLURM_ARRAY_TASK_COUNT: array?.count,
      SLURM_ARRAY_TASK_MIN: array?.min,
      SLURM_ARRAY_TASK_MAX: array?.max,
      SLURM_ARRAY_TASK_STEP: array?.step ?? 1,
    }),
  };
  const stated = Object.entries(known).filter(([, value]) => value !== undefined);
  const seconds = run.limitMs && Math.floor(run.limitMs / SECOND_MS);
  return [
    atSlurm ? '' : aboutThisMachine(allocationOf(options).nodes, held.gpus > 0),
    exportAll(Object.fromEntries(stated.map(([name, value]) => [name, String(value)]))),
    `export SLURM_SUBMIT_DIR=${submitDirectory(run)} SLURM_TASK_PID=$$`,
    // The limit counts from when this process began, which was before the site's setup.
    'gridlark_age=$(ps -o etimes= -p $$ 2>/dev/null)',
    'export SLURM_JOB_START_TIME=$(($(date +%s) - ${gridlark_age:-0}))',
    seconds === undefined && atSlurm
      ? ''
      : `export SLURM_JOB_END_TIME=$((SLURM_JOB_START_TIME + ${seconds ?? YEAR_SECONDS}))`,
  ].join('\n');
}

/** A partner may run the job under a Slurm of its own, whose variables describe another request. */
function aboutThisMachine(nodes: number, hasGpus: boolean): string {
  const hosts = Array(nodes).fill('$gridlark_N').join();
  const gpuLists = [
    'SLURM_JOB_GPUS',
    'ROCR_VISIBLE_DEVICES',
    'GPU_DEVICE_ORDINAL',
    'ZE_AFFINITY_MASK',
  ];
  return `[ -z "$SLURM_JOB_ID" ] || unset $(env | sed -n '/^SLURM_CONF=/d; s/^\\(SLURM_[A-Z_]*\\)=.*/\\1/p')
export SLURMD_NODENAME="$gridlark_N" HOSTNAME="$gridlark_N" SLURM_TOPOLOGY_ADDR="$gridlark_N" TMPDIR="\${TMPDIR:-/tmp}"
export SLURM_JOB_NODELIST="${hosts}"; export SLURM_NODELIST="$SLURM_JOB_NODELIST"
export SLURM_JOB_USER="$gridlark_u" SLURM_JOB_UID="$(id -u)" SLURM_JOB_GID="$(id -g)"
${hasGpus ? `export ${gpuLists.map((name) => `${name}="$CUDA_VISIBLE_DEVICES"`).join(' ')}` : ''}`;
}

/** As shell text, and as the site names it. */
function submitDirectory({ job, attempt, script }: ScriptRun): string {
  if (attempt.directory === null) return '"$PWD"';
  const fromJob = posix.relative(job.directory, script.submitDirectory ?? job.directory);
  return quote(posix.resolve(attempt.directory, fromJob));
}
