/** A site's `history` file, and which pool each of its jobs teaches. */
import { groupBy } from '../../model/group-by.ts';
import { jobsOfPool } from '../../model/partitions.ts';
import type { ListedJob } from '../../model/reports.ts';
import { DAY_MS } from '../../model/units.ts';
import { listSome, plural } from '../../model/words.ts';
import { hidesOthers, type SiteReport } from '../../sites/site.ts';

export interface HistoryFile {
  readonly path: string;
  /** Of its text. */
  readonly digest: string;
  /** Gives up the jobs, which may be many, so that they need not stay in memory. A second call reads the file again. */
  take(): PastLog;
}

export interface PastLog {
  /** In order of submission. */
  readonly jobs: readonly (ListedJob & {
    readonly cluster: string | undefined;
    readonly partitions: readonly string[];
  })[];
  /** The size of the machine, where the log states it. */
  readonly cpus: number | undefined;
  /** Its dates name no zone, and were read as UTC. */
  readonly hasLocalTimes: boolean;
}

/** Past jobs, ready to be learnt. */
export interface SortedPast {
  /** `cpus` is the size of what the jobs ran on. */
  readonly byPool: ReadonlyMap<string, { jobs: readonly ListedJob[]; cpus: number | undefined }>;
  /** Where they are from, or why there are none. */
  readonly note: string;
}

/** @param report is from a cluster. */
export function sortLog(file: HistoryFile, report: SiteReport, nowMs: number): SortedPast {
  const cluster = report.cluster!;
  const { path } = file;
  const log = file.take();
  const unusable = (why: string) => ({ byPool: new Map(), note: `${path} is of no use: ${why}` });
  const clusters = groupBy(log.jobs, (job) => job.cluster);
  const here = clusters.size === 1 ? log.jobs : clusters.get(cluster.name);
  if (!here) {
    const names = listSome([...clusters.keys()].map(String));
    return unusable(`it has the clusters ${names}, and this one is ${cluster.name ?? 'unnamed'}`);
  }
  if (hidesOthers(report) && here.every(({ user }) => user === here[0]!.user))
    return unusable("it has one user's jobs, so the cluster would seem empty");
  if (here.at(-1)!.submitMs > nowMs + DAY_MS) return unusable('its dates are in the future');
  const jobs = log.hasLocalTimes ? here.map((job) => moved(job, -cluster.utcOffsetMs)) : here;

  const { cluster: logged } = here[0]!;
  const isOther = logged !== undefined && cluster.name !== undefined && logged !== cluster.name;
  const origin = `its history is from ${path}${isOther ? ` (of the cluster ${logged}, though this is ${cluster.name})` : ''}`;

  const pools = Object.entries(cluster.pools);
  const byPool = new Map(
    pools.map(([name, pool]) => [name, { jobs: jobsOfPool(jobs, pool), cpus: pool.cpus }]),
  );
  const known = new Set(pools.flatMap(([, { sharing }]) => sharing));
  const strays = jobs.filter(({ partitions }) => !partitions.some((name) => known.has(name)));
  const named = listSome([...new Set(strays.flatMap(({ partitions }) => partitions))]);
  if (strays.length === 0) return { byPool, note: origin };
  if (strays.length < jobs.length) {
    const left = `${plural(strays.length, 'job')} in partitions that no pool has (${named})`;
    return { byPool, note: `${origin}, but for ${left}` };
  }
  const [largest] = pools.reduce((a, b) => (b[1].cpus > a[1].cpus ? b : a));
  const why = named ? `whose partitions (${named}) match no pool` : 'which names no partitions';
  return {
    byPool: new Map([[largest, { jobs: asOnePool(jobs), cpus: log.cpus }]]),
    note: `${origin}, ${why}, so all of it is taken for ${largest}`,
  };
}

function moved<Job extends ListedJob>(job: Job, byMs: number): Job {
  const move = (ms: number | undefined) => (ms === undefined ? undefined : ms + byMs);
  return {
    ...job,
    submitMs: job.submitMs + byMs,
    startMs: move(job.startMs),
    endMs: move(job.endMs),
  };
}

/** Our jobs are taken to get the queue that most jobs got. */
function asOnePool(jobs: PastLog['jobs']): ListedJob[] {
  const queueOf = ({ partitions, queue = '' }: (typeof jobs)[number]) =>
    `${partitions.join()}/${queue}`;
  const [usual] = [...groupBy(jobs, queueOf)].reduce((a, b) => (b[1].length > a[1].length ? b : a));
  return jobs.map((job) => ({ ...job, queue: queueOf(job) === usual ? undefined : queueOf(job) }));
}
