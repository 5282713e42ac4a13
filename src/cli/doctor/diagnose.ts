import { randomBytes } from 'node:crypto';
import { existsSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { defaultHome } from '../../api/home.ts';
import { launchNeeds } from '../../broker/attempts/launch.ts';
import { probeIn } from '../../broker/access/probe.ts';
import { databasePathIn } from '../../broker/home/home.ts';
import { leastBy } from '../../methods/least.ts';
import { GridlarkError, messageOf } from '../../model/errors.ts';
import type { PoolSpec, SiteSpec } from '../../model/grid.ts';
import { BATCH_PACE } from '../../model/reports.ts';
import { isLocal, usesBrokersAccount, kindOf, reportPeriodMs } from '../../sites/kinds.ts';
import { totalOf } from '../../model/total.ts';
import { formatDuration, MINUTE_MS, SECOND_MS } from '../../model/units.ts';
import { listSome, plural } from '../../model/words.ts';
import type { Launch, Review, SiteReport } from '../../sites/site.ts';
import { submitterContext } from '../submit/context.ts';
import { readHistoryFile } from '../../wiring/history-files.ts';
import { siteOpeners } from '../../wiring/open-sites.ts';
import { SiteObserver } from './site-observer.ts';
import { waitsAt } from './waits.ts';

const TIDY_UP_MS = 10 * SECOND_MS;
/** Copies its input, and lists those of its arguments that are not directories. */
const SCRIPT = 'cp in out && for d; do [ -d "$d" ] || printf "%s\\n" "$d"; done > missing';

export interface Diagnosis {
  readonly site: string;
  readonly ok: boolean;
  /** What was found or, if something is wrong, what to fix. */
  readonly detail: string;
  /** What the site's own rules will mean for jobs. */
  readonly notes?: readonly string[];
}

/** Reaches the site, and runs a tiny job there. `home` is a private directory for doing so. */
export async function diagnose(
  site: SiteSpec,
  home: string,
  timeoutMs: number,
): Promise<Diagnosis> {
  const { probePath, probeRoot } = probeIn(home);
  const directory = mkdtempSync(join(home, 'check-'));
  // A cluster's quick news comes from records, so it need not be asked more often than usual.
  const reportEveryMs =
    site.kind === 'slurm' ? Math.min(reportPeriodMs(site), BATCH_PACE.reportEveryMs) : SECOND_MS;
  const polledOften = { ...site, reach: { ...site.reach, reportEveryMs } };
  const files = { probePath, spoolDirectory: join(home, 'spool') };
  const { openLocal, openRemote } = await siteOpeners({ sites: [site] }, files);
  const observer = new SiteObserver((listener) =>
    isLocal(site) ? openLocal(listener) : openRemote(polledOften, listener),
  );
  let review: Review | undefined;
  const notes = () => (review?.notes.length ? review.notes : undefined);
  const wrong = (detail: string) => ({ site: site.name, ok: false, detail, notes: notes() });
  try {
    const history = readHistoryFile(site);
    if (!isLocal(site)) {
      await observer.until(() => observer.report ?? observer.trouble, timeoutMs);
      if (!observer.report)
        return wrong(observer.trouble ?? `no answer in ${formatDuration(timeoutMs)}`);
    }
    review = await observer.site.review?.().catch((error: unknown) => {
      throw new GridlarkError('conflict', messageOf(error));
    });
    if (review?.faults.length) return wrong(review.faults.join('; '));
    if (review?.notNow) {
      const detail = `it answers, but no job was tried: ${review.notNow}`;
      return { site: site.name, ok: true, detail, notes: notes() };
    }
    const pools = site.pools.length > 0 ? site.pools : (observer.report?.pools ?? []);
    const pool = idlest(pools, observer.report, review);
    if (!pool) return wrong(whyNoPool(site, pools));

    const launch = testJob(site, pool, directory, review?.tinyJobs.get(pool.name));
    const startedMs = Date.now();
    observer.site.start(launch);
    await observer.until(() => observer.end, timeoutMs);
    const tookMs = Date.now() - startedMs;
    const fault = faultOf(observer, launch, timeoutMs);
    await tidyUp(observer, launch.tag);
    if (fault) return wrong(fault);
    const absent = site.reach?.shares?.find(({ here }) => !existsSync(here));
    if (absent)
      return wrong(
        `this machine has no directory ${absent.here}; correct "shares" in the grid file`,
      );
    const cpus = totalOf(pools, (pool) => pool.cpus);
    const size = `${plural(cpus, 'CPU')} in ${plural(pools.length, 'pool')}`;
    const shared = sharing(site, observer.report?.seesProbe ? probeRoot : undefined);
    const { report } = observer;
    const longest = report?.rules ? longestTimes(report) : '';
    const waits =
      report?.cluster && waitsAt(site, pools, report, history, databasePathIn(defaultHome()));
    if (waits && !waits.ok) return wrong(waits.detail);
    const detail = `${size}; a tiny job took ${formatDuration(tookMs)}${shared}${longest}${waits ? `; ${waits.detail}` : ''}`;
    return { site: site.name, ok: true, detail, notes: notes() };
  } catch (error) {
    if (error instanceof GridlarkError) return wrong(error.message);
    throw error;
  } finally {
    observer.site.close();
    // On a network file system, a file that is still open keeps its directory for a moment.
    await rm(directory, { recursive: true, force: true, maxRetries: 10 });
  }
}

/** A pool whose tiny job needs no GPU and few CPUs comes first. */
function idlest(
  pools: readonly PoolSpec[],
  report: SiteReport | undefined,
  review: Review | undefined,
): PoolSpec | undefined {
  const queues = report?.queues;
  if (!queues) return pools[0];
  const open = pools.filter(({ name }) => queues[name] && (review?.tinyJobs.has(name) ?? true));
  return leastBy(open, ({ name }) => {
    const { gpus = 0, cpus = 1 } = review?.tinyJobs.get(name) ?? {};
    return [gpus, cpus, -queues[name]!.idleCpus];
  });
}

function longestTimes({ pools = [] }: SiteReport): string {
  const times = pools.flatMap(({ name, maxTimeMs }) =>
    maxTimeMs === undefined ? [] : `${formatDuration(maxTimeMs)} in ${name}`,
  );
  return times.length > 0 ? `; jobs may run for ${listSome(times)}` : '';
}

function whyNoPool(site: SiteSpec, pools: readonly PoolSpec[]): string {
  const { noPools = 'it has no pool', poolsClosed = noPools } = kindOf(site).advice ?? {};
  return `it answers, but ${pools.length > 0 ? poolsClosed : noPools}`;
}

function testJob(
  site: SiteSpec,
  pool: PoolSpec,
  directory: string,
  needs = launchNeeds({ cpus: 1 }),
): Launch {
  writeFileSync(join(directory, 'in'), 'there and back');
  const shares = site.reach?.shares?.map(({ there }) => there) ?? [];
  return {
    tag: `0-1-${randomBytes(4).toString('hex')}`,
    site: site.name,
    pool: pool.name,
    name: 'gridlark doctor',
    command: ['sh', '-c', SCRIPT, 'sh', ...shares],
    directory,
    files: isLocal(site)
      ? undefined
      : { inputs: [{ directory, path: 'in' }], outputs: ['out', 'missing'] },
    environment: usesBrokersAccount(site) ? submitterContext().environment : {},
    needs,
    gpuSlots: [],
    limitMs: MINUTE_MS,
    stdoutPath: join(directory, 'stdout'),
    stderrPath: join(directory, 'stderr'),
  };
}

function faultOf({ end, pending, trouble }: SiteObserver, launch: Launch, timeoutMs: number) {
  const read = (name: string) => {
    const path = join(launch.directory, name);
    return existsSync(path) ? readFileSync(path, 'utf8').trim() : '';
  };
  if (!end) {
    const waited = `a tiny job had not ended after ${formatDuration(timeoutMs)}`;
    if (trouble) return `${waited}: ${trouble}`;
    return `${waited}${pending ? `, and was still queued (${pending})` : ''}; if the site is merely busy, try a longer --timeout`;
  }
  if (end.how !== 'exited' || end.exitCode !== 0) {
    const cause = end.detail ?? `exit code ${end.exitCode ?? 'unknown'}`;
    const lastLine = read('stderr').split('\n').at(-1);
    return `a tiny job failed: ${cause}${lastLine && end.how !== 'site-fault' ? `; it said: ${lastLine}` : ''}`;
  }
  if (read('out') !== read('in')) return 'a file came back changed';
  const missing = read('missing').replaceAll('\n', ', ');
  return missing && `it has no directory ${missing}; correct "shares" in the grid file`;
}

async function tidyUp(observer: SiteObserver, tag: string): Promise<void> {
  if (!observer.end) observer.site.stop(tag);
  await observer.until(() => observer.end, TIDY_UP_MS);
  if (!observer.end) return;
  await Promise.race([observer.site.forget(tag), delay(TIDY_UP_MS, undefined, { ref: false })]);
}

function sharing(site: SiteSpec, sharedRoot: string | undefined): string {
  const shared = site.reach?.shares?.map(({ here }) => here) ?? (sharedRoot ? [sharedRoot] : []);
  if (usesBrokersAccount(site) && !site.reach?.shares) return '';
  return shared.length > 0
    ? `; it shares ${shared.join(', ')}`
    : '; it shares no directory, so it takes only jobs with --input or --output';
}
