/** The variables that Slurm gives a batch script, as far as they follow from its options. */
import { allocationOf, read } from './allocation.ts';
import { valueOf, type SbatchOptions } from './options.ts';
import { parseAppends, parseGpuList, parseMebibytes } from './values.ts';

/** An undefined value is not set. */
export type Variables = Readonly<Record<string, string | number | undefined>>;

/** Matches the variables that describe a job or one of its steps, wherever Gridlark runs it. */
export const SCRIPT_VARIABLE = new RegExp(
  `^SLURM(D_NODENAME|_(${[
    'ARRAY_(JOB_ID|TASK_(ID|COUNT|MIN|MAX|STEP))',
    'JOB_?ID|JOB_(NAME|NODELIST|NUM_NODES|CPUS_PER_NODE|GPUS|PARTITION|ACCOUNT|QOS|DEPENDENCY|USER|[UG]ID|(START|END)_TIME)',
    'N(TASKS|PROCS|NODES|ODEID|ODELIST)|NTASKS_PER_\\w+|(TASKS|CPUS|GPUS|MEM|TRES|THREADS)_(PER|ON)_\\w+',
    'STEP_?ID|STEP_\\w+|PROCID|LOCALID|GTIDS|TASK_PID|GPUS|TRES_BIND|SUBMIT_(DIR|HOST)|CLUSTER_NAME|RESTART_COUNT',
    'EXPORT_ENV|GET_USER_ENV|OPEN_MODE|OVERCOMMIT|DISTRIBUTION|HINT|PRIO_PROCESS|OOM_KILL_STEP|TOPOLOGY_ADDR\\w*|UMASK',
  ].join('|')}))$`,
);

/** Those for the options that Gridlark honours itself, so that no real Slurm sees them. */
export function ownVariables(options: SbatchOptions): Variables {
  const appends = read(options, 'open-mode', parseAppends);
  const exported = valueOf(options, 'export')?.replace(/^all$/i, '') || undefined;
  const readsLogin = 'get-user-env' in options || (exported && !/^nil$/i.test(exported));
  return {
    SLURM_EXPORT_ENV: exported,
    SLURM_GET_USER_ENV: readsLogin ? 1 : undefined,
    SLURM_OPEN_MODE: appends === undefined ? undefined : appends ? 'a' : 't',
    SLURM_JOB_DEPENDENCY: valueOf(options, 'dependency'),
  };
}

/** Those that describe the allocation, for a site that has no Slurm to set them. `held` is what the job was given. */
export function allocationVariables(
  options: SbatchOptions,
  held: { readonly cpus: number; readonly gpus: number },
): Variables {
  const { nodes, tasks, cpusPerTask } = allocationOf(options);
  const given = (name: string) => valueOf(options, name);
  const mebibytes = (name: string) => read(options, name, parseMebibytes) || undefined;
  const cpusOnNodes = spread(held.cpus, nodes);
  const tasksOnNodes = tasks
    ? spread(tasks, nodes)
    : cpusOnNodes.map((cpus) => Math.max(1, Math.floor(cpus / (cpusPerTask ?? 1))));
  const gpusPerTask = given('gpus-per-task');
  const perTask = [
    given('cpus-per-task') && `cpu=${cpusPerTask!}`,
    given('tres-per-task'),
    gpusPerTask && `gres/gpu:${gpusPerTask}`.replace(/:(\d+)$/, '=$1'),
  ];
  const boundGpus = gpusPerTask ?? /gpu[:=]([^,]+)/.exec(given('tres-per-task') ?? '')?.[1];
  const isOneThread = /^(nomultithread|compute_bound|memory_bound)$/.test(given('hint') ?? '');
  return {
    SLURM_NTASKS: tasks,
    SLURM_NPROCS: tasks,
    SLURM_CPUS_PER_TASK: cpusPerTask,
    SLURM_JOB_NUM_NODES: nodes,
    SLURM_NNODES: nodes,
    SLURM_CPUS_ON_NODE: cpusOnNodes[0],
    SLURM_JOB_CPUS_PER_NODE: compressed(cpusOnNodes),
    SLURM_TASKS_PER_NODE: compressed(tasksOnNodes),
    SLURM_GPUS_ON_NODE: spread(held.gpus, nodes)[0] || undefined,
    SLURM_MEM_PER_NODE: mebibytes('mem'),
    SLURM_MEM_PER_CPU: mebibytes('mem-per-cpu'),
    SLURM_MEM_PER_GPU: mebibytes('mem-per-gpu'),
    SLURM_TRES_PER_TASK: perTask.filter(Boolean).join() || undefined,
    SLURM_TRES_BIND: boundGpus && `gres/gpu:per_task:${parseGpuList(boundGpus).count}`,
    SLURM_OVERCOMMIT: 'overcommit' in options ? 1 : undefined,
    SLURM_THREADS_PER_CORE: given('threads-per-core') ?? (isOneThread ? 1 : undefined),
    SLURM_JOB_ACCOUNT: given('account'),
    SLURM_JOB_QOS: given('qos'),
    ...Object.fromEntries(
      AS_WRITTEN.map((name) => [`SLURM_${name.toUpperCase().replaceAll('-', '_')}`, given(name)]),
    ),
    // The script counts as the first task on the first node.
    SLURM_PROCID: 0,
    SLURM_LOCALID: 0,
    SLURM_NODEID: 0,
    SLURM_GTIDS: 0,
    SLURM_PRIO_PROCESS: 0,
    SLURM_OOM_KILL_STEP: 0,
  };
}

/** The options whose values go into a variable of the same name. */
const AS_WRITTEN =
  `cpus-per-gpu distribution gpus gpus-per-node gpus-per-socket hint ntasks-per-core ntasks-per-gpu
  ntasks-per-node ntasks-per-socket`.split(/\s+/);

function spread(total: number, nodes: number): number[] {
  return Array.from({ length: nodes }, (_, node) => Math.ceil((total - node) / nodes));
}

/** Writes 4, 4, 2 as `4(x2),2`. The counts do not rise. */
function compressed(counts: readonly number[]): string {
  const runs = [...new Set(counts)].map((count) => {
    const times = counts.lastIndexOf(count) - counts.indexOf(count) + 1;
    return times > 1 ? `${count}(x${times})` : count;
  });
  return runs.join();
}
