import { randomBytes } from 'node:crypto';
import type { SiteSpec } from '../../model/grid.ts';
import { HOUR_MS } from '../../model/units.ts';
import { BatchSite } from '../batch/batch-site.ts';
import type { Dialect } from '../batch/dialect.ts';
import { DEFINE_CALL } from '../batch/scripts.ts';
import type { Poll } from '../shell/poll.ts';
import { quoteAll } from '../shell/shell-text.ts';
import { SiteClock } from '../shell/site-clock.ts';
import type { Accounting, RemoteOptions, SiteListener } from '../site.ts';
import { readAccounting } from './accounting.ts';
import { Cluster } from './cluster.ts';
import { causeOf, neverStarts, readFailure } from './failures.ts';
import { listJobs } from './listing.ts';
import { nodeQuestions, RULE_QUESTIONS, type Hidden } from './survey.ts';
import { eachTask, JOB_FORMAT, LARGEST_ARRAY, parseJob, type SlurmJob } from './queue.ts';
import { backstopMarginMs, requestFor } from './request.ts';

/** Clears the account's own defaults for Slurm's commands, which could hide jobs or make the commands ask questions. */
const CLEAR_DEFAULTS = `unset $(env | sed -nE 's/^((SQUEUE|SACCT|SINFO|SCANCEL|SCONTROL)_[A-Z_]*)=.*/\\1/p') SBATCH_WAIT SBATCH_ARRAY_INX`;

/** Begins a script that asks about the cluster. `tell WORD [MARK]` prints what a `call` said, as lines of that word. */
const BEFORE_QUESTIONS = `${CLEAR_DEFAULTS}
tell() { printf '%s\\n' "$said" | LC_ALL=C sed -n "s/^$2/$1 /p"; }
export SLURM_TIME_FORMAT=%s SLURM_BITSTR_LEN=0
echo "uid $(id -u)"`;

/** The settings seldom change, but `PrivateData` must not go unnoticed. */
const CONFIG_EVERY_MS = HOUR_MS;

/**
 * Asks the controller whether it is ending the job. Slurm signals a job's processes one by one, so a script
 * may exit 0 before the wrapper is signalled, but the job's state changes before any of that. If the
 * controller does not answer, the wrapper gives the signal a second to arrive.
 */
const WAS_ENDED = `id=\${SLURM_ARRAY_JOB_ID:+\${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID}
case $(timeout -k 1 2 squeue -h -t all -j "\${id:-$SLURM_JOB_ID}" -O State,PreemptTime) in
  COMPLETING* | CANCELLED* | PREEMPTED* | TIMEOUT* | NODE_FAIL* | RUNNING*[1-9]*) true ;;
  RUNNING*) [ -n "$signalled" ] ;;
  *) [ -n "$signalled" ] || sleep 1; [ -n "$signalled" ] ;;
esac`;

/** A Slurm cluster, from its login node or over ssh. It needs no accounting, and nothing installed. */
export class SlurmSite extends BatchSite {
  private readonly cluster: Cluster;
  private readonly clock: SiteClock;

  constructor(spec: SiteSpec, options: RemoteOptions, listener: SiteListener) {
    const [cluster, clock] = [new Cluster(spec), new SiteClock()];
    super(spec, options, listener, slurmDialect(options, cluster, clock));
    this.cluster = cluster;
    this.clock = clock;
  }

  readAccounting(): Promise<Accounting> {
    const { cluster, clock, shell, options } = this;
    return readAccounting({
      pools: Object.values(cluster.poolPartitions),
      clock,
      reportEveryMs: options.reportEveryMs,
      run: (script) => shell.run(`${DEFINE_CALL}\n${BEFORE_QUESTIONS}\n${script}`),
    });
  }
}

function slurmDialect(
  { graceMs }: RemoteOptions,
  cluster: Cluster,
  clock: SiteClock,
): Dialect<SlurmJob> {
  let configDueMs = 0;
  const allJobs = (poll: Poll) => poll.lines('job').map(parseJob);
  return {
    name: 'Slurm',
    inheritedVariables: /^(SLURM_CONF(_SERVER)?|SBATCH_(ACCOUNT|QOS))$/,
    jobVariables:
      /^((SLURMD?|SBATCH|SRUN|SALLOC)_|(CUDA|ROCR)_VISIBLE_DEVICES$|GPU_DEVICE_ORDINAL$)/,
    largestArray: LARGEST_ARRAY,
    taskIndex: '${SLURM_ARRAY_TASK_ID:-0}',
    signalsEveryProcess: true,
    wasEnded: WAS_ENDED,
    submitScript: (launch, ...rest) =>
      submitScript(requestFor(launch, cluster, graceMs), ...rest),
    cancelScript,
    statusScript: (full) =>
      statusScript(full, full && performance.now() >= configDueMs, cluster.hidden),
    readJobs(poll, prefix) {
      const [uid] = poll.lines('uid');
      const ours = allJobs(poll).filter((job) => job.uid === uid && job.name.startsWith(prefix));
      return ours.flatMap(eachTask);
    },
    describe(poll) {
      cluster.update(poll);
      clock.compare(poll);
      if (poll.lines('config').length > 0) configDueMs = performance.now() + CONFIG_EVERY_MS;
      const jobs = listJobs(allJobs(poll), poll.lines('uid')[0], clock);
      return cluster.report(jobs, backstopMarginMs(graceMs));
    },
    readFailure,
    neverStarts: (job, pool) => neverStarts(job, cluster.allNodesUp(pool)),
    causeOf,
  };
}

function submitScript(request: string[], name: string, indexes: readonly number[], script: string) {
  const own = [`--job-name=${name}`, '--output=/dev/null', '--error=/dev/null', '--no-requeue'];
  if (indexes.join() !== '0') own.push(`--array=${indexes.join()}`);
  return `${CLEAR_DEFAULTS} SLURM_ARRAY_TASK_ID
call sbatch --chdir=/ --export=ALL ${quoteAll([...request, ...own])} ${script}`;
}

function cancelScript(ids: readonly string[], ifPending: readonly string[]): string {
  return `${CLEAR_DEFAULTS}
${ids.length > 0 ? `call scancel ${quoteAll(ids)}` : ''}
${ifPending.length > 0 ? `call scancel --state=PENDING ${quoteAll(ifPending)}` : ''}`;
}

/** Lists our jobs; if `full`, everyone's, and the partitions and nodes. */
function statusScript(full: boolean, withConfig: boolean, hidden: Hidden): string {
  // Marks the start of each job's line, because a job's name may hold a newline.
  const mark = randomBytes(8).toString('hex');
  const whose = full ? '' : '--user="$(id -u)"';
  const steps = [
    `call squeue --noheader --all --states=all ${whose} -o '${mark}${JOB_FORMAT}' && tell job ${mark}`,
    ...(full ? nodeQuestions(hidden) : []),
    ...(withConfig ? RULE_QUESTIONS : []),
  ];
  return `${BEFORE_QUESTIONS}
echo "groups $(id -Gn 2>/dev/null)"
${steps.join(' &&\n')}`;
}
