import { randomBytes } from 'node:crypto';
import type { SiteSpec } from '../../model/grid.ts';
import { SIGNALS } from '../../model/signals.ts';
import { HOUR_MS } from '../../model/units.ts';
import { BatchSite } from '../batch/batch-site.ts';
import type { Dialect } from '../batch/dialect.ts';
import { Rota } from '../batch/rota.ts';
import { DEFINE_CALL } from '../batch/scripts.ts';
import type { Poll } from '../shell/poll.ts';
import { isShellName, quoteAll, STOP_SIGNAL } from '../shell/shell-text.ts';
import { SiteClock } from '../shell/site-clock.ts';
import type { Accounting, Launch, RemoteOptions, Review, SiteListener } from '../site.ts';
import { readAccounting } from './accounting.ts';
import { Cluster } from './cluster.ts';
import { causeOf } from './failures.ts';
import { listJobs } from './listing.ts';
import { RESERVATIONS, RULE_QUESTIONS, surveyQuestions } from './survey.ts';
import {
  eachTask,
  JOB_FORMAT,
  jobName,
  LARGEST_ARRAY,
  parseJob,
  tagIn,
  type SlurmJob,
} from './queue.ts';
import { Refusals } from './refusals.ts';
import { backstopMarginMs, requestFor } from './request.ts';
import { review } from './review.ts';
import { describeJob, jobVariables } from './variables.ts';

/** The account's variables that say how to reach Slurm, whom to charge, and how MPI starts. */
const MEANT = 'SLURM_(CONF|CONF_SERVER|JWT|SACK_SOCKET|MPI_TYPE)|SBATCH_(ACCOUNT|QOS)';
/** Those that could hide jobs or make a command wait, and so count nowhere. */
const HARMFUL = /^((SQUEUE|SACCT|SINFO|SCANCEL|SCONTROL)_|SBATCH_(WAIT|ARRAY_INX)$|SLURM_ARRAY_)/;

/** Clears the account's own defaults for Slurm's commands. Those in the site's `env` are meant. */
function clearDefaults({ reach }: SiteSpec): string {
  const stated = Object.keys(reach?.env ?? {}).filter(
    (name) => isShellName(name) && !HARMFUL.test(name),
  );
  const names = `env | LC_ALL=C sed -nE 's/^((SLURM|SBATCH|SQUEUE|SACCT|SINFO|SCANCEL|SCONTROL)_[A-Z0-9_]*)=.*/\\1/p'`;
  return `unset SLURM_CLUSTERS $(${names} | grep -vxE '${[MEANT, ...stated].join('|')}')`;
}

/** Begins a script that asks about the cluster. `tell WORD [MARK]` prints what a `call` said, as lines of that word. */
const beforeQuestions = (spec: SiteSpec) => `${clearDefaults(spec)}
tell() { printf '%s\\n' "$said" | LC_ALL=C sed -n "s/^$2/$1 /p"; }
export SLURM_TIME_FORMAT=%s SLURM_BITSTR_LEN=0
echo "uid $(id -u)"`;

/** The settings seldom change, but `PrivateData` must not go unnoticed. */
const RULES_EVERY_MS = HOUR_MS;
/** A reservation may be made at short notice. By default, this is two minutes. */
const RESERVATIONS_EVERY_REPORTS = 6;

/** After so long a run, to wait for a listing costs little. */
const LONG_RUN_SECONDS = 10;

/**
 * Slurm ends a job's steps before it signals the script, and during a preemption's grace time it ends only them.
 * A step may leave no trace, so where jobs are preempted, any but a short one is taken to have had some.
 */
function hadSteps({ command }: Launch, preempts: boolean): string {
  if (command.some((word) => /\b(srun|mpirun|mpiexec)\b/.test(word))) return 'true';
  return [
    `[ "\${SLURM_NTASKS:-1} \${SLURM_JOB_NUM_NODES:-1}" != '1 1' ]`,
    ...(preempts ? [`[ "$seconds" -ge ${LONG_RUN_SECONDS} ]`] : []),
    `tail -c 65536 "$d/err" | LC_ALL=C grep -qE 'srun: |[*]{3} STEP '`,
  ].join(' || ');
}

/** The supervisor notices `srun` too, unless it is brief. A script's command holds the stand-ins, which name `srun`. */
function ranElsewhere({ command, batchScript }: Launch): string {
  if (!batchScript && command.some((word) => /\bsrun\b/.test(word))) return 'true';
  return '[ "${SLURM_JOB_NUM_NODES:-1}" != 1 ]';
}

/** The last task of an array has the whole array's number. */
const OWN_ID = '${SLURM_ARRAY_JOB_ID:+${SLURM_ARRAY_JOB_ID}_}${SLURM_ARRAY_TASK_ID:-$SLURM_JOB_ID}';

/** A Slurm cluster, from its login node or over ssh. It needs no accounting, and nothing installed. */
export class SlurmSite extends BatchSite {
  private readonly cluster: Cluster;
  private readonly clock: SiteClock;
  private readonly rules: Rota;

  constructor(spec: SiteSpec, options: RemoteOptions, listener: SiteListener) {
    const clock = new SiteClock();
    const cluster = new Cluster(spec, clock);
    const rules = new Rota(RULE_QUESTIONS, RULES_EVERY_MS);
    super(spec, options, listener, slurmDialect(spec, options, { cluster, clock, rules }));
    this.rules = rules;
    this.cluster = cluster;
    this.clock = clock;
  }

  rereadRules(): void {
    this.rules.hurry();
  }

  review(): Promise<Review> {
    return review(this.cluster, (script) =>
      this.shell.run(`${DEFINE_CALL}\n${clearDefaults(this.spec)}\n${script}`),
    );
  }

  readAccounting(): Promise<Accounting> {
    const { cluster, clock, shell, spec } = this;
    return readAccounting({
      pools: Object.values(cluster.poolPartitions),
      clock,
      run: (script) =>
        this.allowance.atLeisure(
          () => shell.run(`${DEFINE_CALL}\n${beforeQuestions(spec)}\n${script}`),
          () => this.closed,
        ),
    });
  }
}

function slurmDialect(
  spec: SiteSpec,
  { graceMs, reportEveryMs }: RemoteOptions,
  { cluster, clock, rules }: { cluster: Cluster; clock: SiteClock; rules: Rota },
): Dialect<SlurmJob> {
  const reservations = new Rota([RESERVATIONS], RESERVATIONS_EVERY_REPORTS * reportEveryMs);
  const refusals = new Refusals(cluster, graceMs, () => rules.hurry());
  const allJobs = (poll: Poll) => poll.lines('job').map(parseJob);
  return {
    name: 'Slurm',
    inheritedVariables: /^(SLURM_CONF(_SERVER)?|SBATCH_(ACCOUNT|QOS))$/,
    jobVariables,
    largestArray: LARGEST_ARRAY,
    taskIndex: '${SLURM_ARRAY_TASK_ID:-0}',
    hadSteps: (launch) => hadSteps(launch, cluster.config.preempts),
    ranElsewhere,
    signalSteps: `timeout 10 scancel --signal="$2" "${OWN_ID}"`,
    describeJob,
    // The CPUs are summed from a list such as `8(x2),4`.
    identity: `"$SLURM_JOB_ID $SLURMD_NODENAME $(($(echo "\${SLURM_JOB_CPUS_PER_NODE:-0}" | tr 'x,()' '*+  ')))"`,
    submitScript(launch, tag, ...rest) {
      const request = requestFor(launch, cluster, graceMs);
      return `${clearDefaults(spec)}\n${submitScript(request, jobName(launch.name, tag), ...rest)}`;
    },
    readSubmitted(lines, indexes, index) {
      const [id] = lines('submitted');
      return id && isArray(indexes) ? `${id}_${index}` : id;
    },
    cancelScript: (...ids) => `${clearDefaults(spec)}\n${cancelScript(...ids)}`,
    stopScript: (ids) =>
      `${clearDefaults(spec)}\ncall scancel --batch --signal=${SIGNALS.indexOf(STOP_SIGNAL) + 1} ${quoteAll(ids)}`,
    questions(full, spare) {
      const due = full ? rules.next(spare) : [];
      const more = full
        ? surveyQuestions(cluster, [...due, ...reservations.next(spare - due.length)])
        : [];
      const steps = [jobQuestion(full), ...more];
      const script = `${beforeQuestions(spec)}\necho "groups $(id -Gn 2>/dev/null)"\n${steps.join(' &&\n')}`;
      return { script, count: steps.length };
    },
    readJobs(poll, prefix) {
      const [uid] = poll.lines('uid');
      return allJobs(poll)
        .filter((job) => job.uid === uid && tagIn(job.name).startsWith(prefix))
        .flatMap((job) => eachTask({ ...job, name: tagIn(job.name) }));
    },
    describe(poll) {
      clock.compare(poll);
      cluster.update(poll);
      reservations.onAnswered();
      rules.onAnswered();
      if (cluster.hasNewPartition) rules.hurry();
      const jobs = listJobs(allJobs(poll), poll.lines('uid')[0], clock);
      return cluster.report(jobs, backstopMarginMs(graceMs));
    },
    readFailure: (...failure) => refusals.ofCommand(...failure),
    neverStarts: (job, launch) => refusals.ofPending(job, launch),
    causeOf,
  };
}

const isArray = (indexes: readonly number[]) => indexes.join() !== '0';

function submitScript(request: string[], name: string, indexes: readonly number[], script: string) {
  const own = [`--job-name=${name}`, '--output=/dev/null', '--error=/dev/null', '--no-requeue'];
  if (isArray(indexes)) own.push(`--array=${indexes.join()}`);
  return `call sbatch --parsable --chdir=/ --export=ALL ${quoteAll([...request, ...own])} ${script} &&
printf '%s\\n' "$said" | LC_ALL=C sed -nE 's/^([0-9]+)(;.*)?$/submitted \\1/p'`;
}

function cancelScript(ids: readonly string[], ifPending: readonly string[]): string {
  return `${ids.length > 0 ? `call scancel ${quoteAll(ids)}` : ''}
${ifPending.length > 0 ? `call scancel --state=PENDING ${quoteAll(ifPending)}` : ''}`;
}

/** Lists our jobs, or everyone's. */
function jobQuestion(ofEveryone: boolean): string {
  // Marks the start of each job's line, because a job's name may hold a newline. It can only follow a value.
  const mark = `m${randomBytes(8).toString('hex')}`;
  const whose = ofEveryone ? '' : '--user="$(id -u)"';
  return `call squeue --noheader --all --states=all ${whose} -O 'UserID:${mark},${JOB_FORMAT}' && tell job '[0-9]*${mark}'`;
}
