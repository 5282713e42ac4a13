import type { SiteSpec } from '../../model/grid.ts';
import { shapesOf } from '../../model/nodes.ts';
import { allocationOf } from '../../sbatch/allocation.ts';
import { exportsOf, type Exports } from '../../sbatch/exports.ts';
import { overridden } from '../../sbatch/needs.ts';
import type { SbatchOptions } from '../../sbatch/options.ts';
import type { Environment, JobRecord, NewAttempt, Script } from '../store/records.ts';

/** One attempt at a batch script. */
export interface ScriptRun {
  readonly job: JobRecord;
  readonly attempt: NewAttempt;
  readonly script: Script;
  /** The script's, as flags and retries have changed them. */
  readonly options: SbatchOptions;
  readonly exports: Exports;
  readonly atSlurm: boolean;
  /** Unset where a script with no limit is left to its partition's default, as under `sbatch`. */
  readonly limitMs: number | undefined;
  readonly held: { readonly cpus: number; readonly gpus: number };
}

export function scriptRunOf(
  job: JobRecord,
  attempt: NewAttempt,
  script: Script,
  site: SiteSpec | undefined,
  submitter: Environment,
): ScriptRun {
  const { cpus, gpus = 0, nodes = 1, limitMs, budget } = job.needs;
  const atSlurm = attempt.kind === 'slurm';
  const isUnbounded = limitMs === undefined && budget === undefined && !script.options?.time;
  const options = overridden(script.options ?? optionsFromTasks(script, job), job.needs);
  const pool = site?.pools.find(({ name }) => name === attempt.pool);
  const node = pool && allocationOf(options).takesAll ? shapesOf(pool)[0] : undefined;
  return {
    job,
    attempt,
    script,
    options,
    exports: exportsOf(options, submitter),
    atSlurm,
    limitMs: atSlurm && isUnbounded ? undefined : (attempt.limitMs ?? undefined),
    held: {
      cpus: Math.max(cpus, (node?.cpus ?? 0) * nodes),
      gpus: node ? Math.max(gpus, attempt.gpuSlots.length) : gpus,
    },
  };
}

/** For a script that was submitted without its options. */
function optionsFromTasks({ tasks = 1 }: Script, { needs }: JobRecord): SbatchOptions {
  const cpusPerTask = Math.max(1, Math.floor(needs.cpus / tasks));
  return { ntasks: String(tasks), 'cpus-per-task': String(cpusPerTask) };
}
