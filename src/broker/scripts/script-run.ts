import type { PoolSpec, SiteSpec } from '../../model/grid.ts';
import { shapesOf } from '../../model/nodes.ts';
import { allocationOf, mayGrow } from '../../sbatch/allocation.ts';
import { exportsOf, type Exports } from '../../sbatch/exports.ts';
import { overridden } from '../../sbatch/needs.ts';
import type { SbatchOptions } from '../../sbatch/options.ts';
import { kindOf, usesBrokersAccount } from '../../sites/kinds.ts';
import type { Environment, JobRecord, NewAttempt, Script } from '../store/records.ts';

/** One attempt at a batch script. */
export interface ScriptRun {
  readonly job: JobRecord;
  readonly attempt: NewAttempt;
  readonly script: Script;
  /** The script's, as flags and retries have changed them. */
  readonly options: SbatchOptions;
  readonly exports: Exports;
  /** Whether it starts from the account's login environment. */
  readonly logsIn: boolean;
  readonly atSlurm: boolean;
  /** Unset where a script with no limit is left to its partition's default, as under `sbatch`. */
  readonly limitMs: number | undefined;
  readonly maxLogBytes: number | undefined;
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
  const asked = script.options
    ? overridden(script.options, job.needs)
    : optionsFromTasks(script, job);
  const options =
    budget !== undefined && mayGrow(asked) ? { ...asked, nodes: String(nodes) } : asked;
  const exports = exportsOf(options, submitter);
  const pool = site?.pools.find(({ name }) => name === attempt.pool);
  const nodeCpus = pool && allocationOf(options).takesAll ? cpusOfNode(pool) : 0;
  return {
    job,
    attempt,
    script,
    options,
    exports,
    logsIn: site !== undefined && needsLogin(exports, site),
    atSlurm,
    limitMs: atSlurm && isUnbounded ? undefined : (attempt.limitMs ?? undefined),
    maxLogBytes: site?.reach?.maxLogBytes,
    held: {
      cpus: Math.max(cpus, nodeCpus * nodes),
      gpus: nodeCpus > 0 ? Math.max(gpus, attempt.gpuSlots.length) : gpus,
    },
  };
}

/** A partner may choose any of its nodes, so the smallest counts. */
function cpusOfNode(pool: PoolSpec): number {
  const shapes = pool.nodeShapes?.length ? pool.nodeShapes : shapesOf(pool).slice(0, 1);
  return Math.min(...shapes.map(({ cpus }) => cpus));
}

/**
 * A script expects what its user has at a login node, such as `module`. Where the submitter's variables do not go,
 * the account's login gives that. A site that has a setup keeps to that.
 */
function needsLogin({ all, login }: Exports, site: SiteSpec): boolean {
  if (site.reach?.setup || kindOf(site).isPartner) return false;
  return login || (all && !usesBrokersAccount(site));
}

/** For a script that was submitted without its options. Nothing has checked its counts against each other. */
function optionsFromTasks({ tasks = 1 }: Script, { needs }: JobRecord): SbatchOptions {
  const ntasks = Math.min(tasks, needs.cpus);
  const options = {
    ntasks: String(ntasks),
    'cpus-per-task': String(Math.floor(needs.cpus / ntasks)),
  };
  return overridden(options, { ...needs, nodes: Math.min(needs.nodes ?? 1, ntasks) });
}
