import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, vi } from 'vitest';
import { scratch } from './scratch.ts';

/** Moves both of this process's clocks on, as if it had been stopped for so long. */
export function sleepFor(ms) {
  for (const clock of [Date, performance]) {
    const now = clock.now.getMockImplementation?.() ?? clock.now.bind(clock);
    const spy = vi.spyOn(clock, 'now').mockImplementation(() => now() + ms);
    onTestFinished(() => spy.mockRestore());
  }
}

/**
 * A site as one broker sees it. `create(options, listener, directory)` makes the site, where `options`
 * are `RemoteOptions`. Opening another on the same directory is a restart.
 */
export function openSite(create, directory = scratch()) {
  const path = (name) => join(directory, name);
  const options = {
    stateDirectory: path('state'.repeat(30)),
    probePath: path(`probe-${createHash('md5').update(directory).digest('hex')}`),
    graceMs: 500,
    reportEveryMs: 400,
  };
  writeFileSync(options.probePath, '');
  const heard = {
    ends: [],
    begins: new Map(),
    pending: new Map(),
    batchJobs: new Map(),
    undelivered: new Map(),
    reports: [],
    troubles: [],
  };
  const listener = {
    onBegin: (tag, startedMs) => heard.begins.set(tag, startedMs),
    onPending: (tag, reason) => heard.pending.set(tag, reason),
    onBatchJob: (tag, batchJob) => heard.batchJobs.set(tag, batchJob),
    onUndelivered: (tag, report, reason) => heard.undelivered.set(tag, { report, reason }),
    onEnd: (tag, report) => heard.ends.push({ tag, report }),
    onReport: (_, report) => heard.reports.push(report),
    onTrouble: (_, problem) => heard.troubles.push(problem),
  };
  const site = create(options, listener, directory);
  onTestFinished(() => site.close());

  const launch = (tag, script, more = {}) => ({
    tag,
    site: 's',
    pool: 'main',
    name: tag,
    command: ['sh', '-c', script],
    directory,
    environment: { PATH: process.env.PATH },
    gpuSlots: [],
    stdoutPath: path(`${tag}.out`),
    stderrPath: path(`${tag}.err`),
    ...more,
    needs: { cpus: 1, memoryBytes: 0, gpus: 0, nodes: 1, features: [], ...more.needs },
  });
  const endsOf = (tag) => heard.ends.filter((end) => end.tag === tag);
  return {
    site,
    directory,
    path,
    options,
    heard,
    read: (name) => readFileSync(path(name), 'utf8'),
    launch,
    start: (...args) => site.start(launch(...args)),
    recover: (tag, more) => site.recover(launch(tag, 'false', more), Date.now()),
    async ended(tag) {
      await expect.poll(() => endsOf(tag)).toHaveLength(1);
      return endsOf(tag)[0].report;
    },
    /** Waits for a report from a poll that began after this call. */
    async nextReport() {
      const count = heard.reports.length;
      await expect.poll(() => heard.reports.length).toBeGreaterThan(count + 1);
      return heard.reports.at(-1);
    },
  };
}
