/** Classifies what Slurm says of failed commands, jobs that cannot start, and jobs that have ended. */
import type { Reach } from '../../model/grid.ts';
import type { EndCause, Failure, Outcome } from '../batch/dialect.ts';
import type { Launch } from '../site.ts';
import { readFlags } from './flags.ts';
import type { SlurmJob } from './queue.ts';

/** The controller's own answer to a submission. Before it come the name of a limit, or a job_submit filter's words. */
const VERDICT = /(?:submission failed|allocation failure): (.*)/s;
const FULL_QUOTA = /\b\w*(Max|Grp)Submit\w+/;
const NOT_NOW =
  /temporarily unable|queue full|submissions disabled|job record, try again|usage threshold|not available \(down|inactive or drain/i;
const NO_ANSWER =
  /timed out|unable to contact|connect|communication|zero bytes|standby|authentication|munge|temporarily/i;
const BAD_OPTION = /unrecognized option|option '.*' (is ambiguous|requires|doesn't)/;
/** What a command had listed before it failed. It names other users, so it must stay out of messages. */
const ROWS = /(?<!\S)([^\s|]*\|){3}.*/s;
/** A phrase that sbatch adds for every limit, so it does not tell them apart. */
const ANY_POLICY = /Job violates accounting\/QOS policy \(.*?\)/;
/** Refusals of what a plain command asks for. */
const OF_THE_JOB =
  /node configuration|feature|constraint|time ?limit|wall ?time|memory|processors|(node|cpu|task) count|gres|gpu|(Assoc|QOS)(Max|Min|Grp)/i;
/** Refusals that would apply to the next job too. */
const OF_THE_SITE = /invalid (user|group) id|I\/O error|internal error/i;
const OF_THE_CHARGE = /^Invalid ?(account|qos)|^(Account|QOS)NotAllowed/i;
/** Refusals of an option that only a script or the site's flags can have given. */
const OF_AN_OPTION = /\b(reservation|license|wckey)/i;
/** Pending reasons that the job itself causes. */
const NEVER_ANYWHERE = /^(PartitionConfig|BadConstraints|DependencyNeverSatisfied)$/;
/** Pending reasons that may be true of only one of a job's partitions. */
const NEVER_HERE =
  /^(PartitionTimeLimit|Invalid(QOS|Account)|MaxMemPerLimit|(Account|QOS)NotAllowed|QOSMin\w+|\w*Max\w+Per(Job|Node)(Limit)?)$/;

/** What was submitted, and the site's settings that went with it. */
export type Submitted = Pick<Launch, 'batchScript'> & { readonly reach?: Reach };

export function readFailure(status: string, output: string, submitted: Submitted = {}): Failure {
  const message =
    output
      .replace(ROWS, '')
      .replace(/\b\w+: error: /g, '')
      .trim() || 'a command stopped part of the way through';
  const advice = "set PATH in the site's env, such as /opt/slurm/bin:/usr/bin:/bin";
  if (status === '127') return { kind: 'no-answer', message: `${message}; ${advice}` };
  const verdict = VERDICT.exec(message)?.[1];
  const cause = verdict ?? message;
  const full = FULL_QUOTA.exec(message)?.[0] ?? (NOT_NOW.test(cause) && cause);
  if (full)
    return { kind: 'queue-full', message: `the cluster takes no more jobs for now: ${full}` };
  if (!['1', '255'].includes(status) || (NO_ANSWER.test(cause) && !BAD_OPTION.test(cause)))
    return { kind: 'no-answer', message };
  if (/invalid job array/i.test(cause)) return { kind: 'array-too-large', message };
  const isOurs = isSitesFault(cause.replace(ANY_POLICY, ''), verdict !== undefined, submitted);
  return { kind: isOurs ? 'site-fault' : 'refused', message };
}

/** @param byController whether the controller refused the job, and not `sbatch` as it read its options. */
function isSitesFault(
  cause: string,
  byController: boolean,
  { batchScript, reach = {} }: Submitted,
) {
  if (OF_THE_SITE.test(cause)) return true;
  if (OF_THE_CHARGE.test(cause)) return !choosesCharge({ batchScript });
  const own = Object.keys(batchScript?.options ?? {});
  const option = OF_AN_OPTION.exec(cause)?.[1]?.toLowerCase();
  if (option) return !own.some((name) => name.startsWith(option));
  if (byController) return false;
  if (!batchScript) return !OF_THE_JOB.test(cause);
  return readFlags(reach).some(({ name }) => !own.includes(name) && cause.includes(`--${name}`));
}

function choosesCharge({ batchScript }: Submitted): boolean {
  const { account, qos, partitions } = batchScript?.place ?? {};
  return (account ?? qos ?? partitions) !== undefined;
}

/** @param alike whether the same limits hold in all the job's partitions. */
export function neverStarts(
  { reason, partitions }: SlurmJob,
  submitted: Submitted,
  { allNodesUp, alike }: { allNodesUp: boolean; alike: boolean },
) {
  // Slurm also gives this reason while nodes are down, when it can still clear.
  const neverHere = NEVER_HERE.test(reason) || (reason === 'PartitionNodeLimit' && allNodesUp);
  const holdsForAll = partitions.length === 1 || (alike && /^(Assoc|QOSM|Invalid)/.test(reason));
  if (!NEVER_ANYWHERE.test(reason) && !(neverHere && holdsForAll)) return undefined;
  return OF_THE_CHARGE.test(reason) && !choosesCharge(submitted) ? 'site-fault' : 'refused';
}

export function causeOf({ state, reason }: Outcome): EndCause {
  if (state === 'OUT_OF_MEMORY') return 'out-of-memory';
  if (state === 'TIMEOUT') return 'time-limit';
  if (state === 'DEADLINE' || reason === 'BadConstraints') return 'unrunnable';
  if (state === 'FAILED') return /Signal|JobLaunchFailure/.test(reason) ? 'killed' : 'failed';
  return state === 'COMPLETED' ? 'succeeded' : 'interrupted';
}
