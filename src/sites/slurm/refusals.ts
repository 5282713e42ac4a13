/** Learns from what Slurm refuses. A job that would now be asked for differently is sent again. */
import { MINUTE_MS } from '../../model/units.ts';
import type { Failure } from '../batch/dialect.ts';
import type { Launch } from '../site.ts';
import type { Cluster } from './cluster.ts';
import { neverStarts, readFailure } from './failures.ts';
import { flagValue } from './flags.ts';
import type { SlurmJob } from './queue.ts';
import { requestFor } from './request.ts';

const TOO_LONG = /time ?limit is|TimeLimit|WallDuration|MinutesPerJob/i;

export class Refusals {
  /** @param onRefusal hears that the rules may have changed. */
  constructor(
    private readonly cluster: Cluster,
    private readonly graceMs: number,
    private readonly onRefusal: () => void,
  ) {}

  ofCommand(status: string, output: string, launch?: Launch): Failure {
    const failure = readFailure(status, output, { ...launch, reach: this.cluster.spec.reach });
    if (!launch || (failure.kind !== 'refused' && failure.kind !== 'site-fault')) return failure;
    const refused = this.request(launch).join();
    this.learn(launch, failure.message);
    return this.request(launch).join() === refused ? failure : { ...failure, kind: 'unstarted' };
  }

  ofPending(job: SlurmJob, launch: Launch) {
    const { cluster } = this;
    const how = neverStarts(job, launch, {
      allNodesUp: cluster.allNodesUp(launch.pool),
      alike: new Set(job.partitions.map((name) => cluster.partition(name)?.qos)).size === 1,
    });
    if (!how) return undefined;
    const isNews = !cluster.suspectedLimitsMs.has(launch.limitMs ?? NaN);
    this.learn(launch, job.reason);
    const hasMargin =
      (job.limitMs ?? 0) > Math.ceil((launch.limitMs ?? NaN) / MINUTE_MS) * MINUTE_MS;
    // A limit that the site's flags or a filter have set would be set again.
    const isOurs =
      flagValue(cluster.spec.reach ?? {}, 'time') === undefined && !cluster.config.hasSubmitFilter;
    const wasUnasked =
      launch.askedLimitMs === undefined && (job.limitMs ?? 0) >= (launch.limitMs ?? NaN);
    return TOO_LONG.test(job.reason) && (hasMargin || wasUnasked) && (isNews || isOurs)
      ? 'unstarted'
      : how;
  }

  private request(launch: Launch): string[] {
    return requestFor(launch, this.cluster, this.graceMs);
  }

  private learn({ pool, limitMs, batchScript }: Launch, cause: string): void {
    const { hidden, suspectedLimitsMs, noPartitions } = this.cluster;
    if (limitMs !== undefined && TOO_LONG.test(cause)) suspectedLimitsMs.add(limitMs);
    if (
      hidden === 'partitions' &&
      /invalid partition/i.test(cause) &&
      !batchScript?.place.partitions
    )
      noPartitions.add(pool);
    this.onRefusal();
  }
}
