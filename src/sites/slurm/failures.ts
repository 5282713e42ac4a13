/** Classifies what Slurm says of failed commands, jobs that cannot start, and jobs that have ended. */
import type { EndCause, Failure, Outcome } from '../batch/dialect.ts';
import type { SlurmJob } from './queue.ts';

const QUEUE_FULL = /(Max|Grp)Submit|temporarily unable|not available \(down|inactive or drain/i;
const NO_ANSWER =
  /timed out|unable to contact|connect|communication|zero bytes|standby|authentication|munge|temporarily/i;
/** What a command had listed before it failed. It names other users, so it must stay out of messages. */
const ROWS = /(?<!\S)([^\s|]*\|){3}.*/s;
/** A phrase that sbatch adds for every limit, so it does not tell them apart. */
const ANY_POLICY = /Job violates accounting\/QOS policy \(.*?\)/;
/** Refusals of what the job asks for. Any other would apply to the next job too. */
const OF_THE_JOB =
  /node configuration|feature|constraint|time ?limit|wall ?time|memory|processors|(node|cpu|task) count|gres|gpu|Per(Job|Node)|QOSMin/i;
/** Pending reasons that the job itself causes. */
const NEVER_ANYWHERE = /^(PartitionConfig|BadConstraints|DependencyNeverSatisfied)$/;
/** Pending reasons that may be true of only one of a job's partitions. */
const NEVER_HERE =
  /^(PartitionTimeLimit|Invalid(QOS|Account)|MaxMemPerLimit|(Account|QOS)NotAllowed|QOSMin\w+|\w*Max\w+Per(Job|Node)(Limit)?)$/;

export function readFailure(status: string, output: string): Failure {
  const message =
    output
      .replace(ROWS, '')
      .replace(/\b\w+: error: /g, '')
      .trim() || 'a command stopped part of the way through';
  const advice = "set PATH in the site's env, such as /opt/slurm/bin:/usr/bin:/bin";
  if (status === '127') return { kind: 'no-answer', message: `${message}; ${advice}` };
  if (QUEUE_FULL.test(message)) return { kind: 'queue-full', message };
  if (!['1', '255'].includes(status) || NO_ANSWER.test(message))
    return { kind: 'no-answer', message };
  if (/invalid job array/i.test(message)) return { kind: 'array-too-large', message };
  const ofTheJob =
    OF_THE_JOB.test(message.replace(ANY_POLICY, '')) && !/MinutesLimit/.test(message);
  return { kind: ofTheJob ? 'refused' : 'site-fault', message };
}

export function neverStarts({ reason, partitions }: SlurmJob, allNodesUp: boolean) {
  // Slurm also gives this reason while nodes are down, when it can still clear.
  const neverHere = NEVER_HERE.test(reason) || (reason === 'PartitionNodeLimit' && allNodesUp);
  if (!NEVER_ANYWHERE.test(reason) && !(neverHere && partitions.length === 1)) return undefined;
  return /^(Invalid(QOS|Account)|(Account|QOS)NotAllowed)$/.test(reason) ? 'site-fault' : 'refused';
}

export function causeOf({ state, reason }: Outcome): EndCause {
  if (state === 'OUT_OF_MEMORY') return 'out-of-memory';
  if (state === 'TIMEOUT') return 'time-limit';
  if (state === 'DEADLINE' || reason === 'BadConstraints') return 'unrunnable';
  if (state === 'FAILED') return /Signal|JobLaunchFailure/.test(reason) ? 'killed' : 'failed';
  return state === 'COMPLETED' ? 'succeeded' : 'interrupted';
}
