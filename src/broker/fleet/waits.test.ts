import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import {
  asSacctDump,
  CAMPUS,
  campusReport,
  pastJobs,
  STRANGER,
} from '../../../test/support/busy-cluster.ts';
import { fakeWorld } from '../../../test/support/fake-world.ts';
import { createPolicy } from '../../create-policy.ts';
import { WaitModel } from '../../engine/waits/wait-model.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../../model/units.ts';
import { readHistoryFiles } from '../../wiring/history-files.ts';
import { conditionsForCopy, restoreConditions } from './copied-conditions.ts';

function campus(readAccounting = async () => ({ whyNot: 'there is no sacct' })) {
  const world = fakeWorld();
  const path = join(world.directory, 'past.txt');
  world.driverExtras = { readAccounting: vi.fn(readAccounting) };
  let service;
  const self = {
    world,
    asked: () => world.driverExtras.readAccounting.mock.calls.length,
    fleet: () => world.broker.parts.fleet,
    model: () => self.fleet().waits('campus').model('main'),
    site: () => service.sites()[0],
    learnt: (name = 'main') =>
      self.site().pools.find((pool) => pool.name === name).waits.jobsLearnt,
    boot(history, options) {
      const grid = { sites: [{ ...CAMPUS, reach: history && { history: path } }] };
      if (history) writeFileSync(path, history);
      const historyFiles = readHistoryFiles(grid, () => undefined);
      service = world.boot({ grid, historyFiles, create: () => createPolicy('auto'), ...options });
    },
    /** Starts a broker in place of one that had no chance to save. */
    crash() {
      world.store.close();
      self.boot();
    },
    send(more) {
      world.listener.onReport('campus', campusReport(more));
      world.advance(0);
    },
    async report(more) {
      self.send(more);
      await self.fleet().historyLearnt();
    },
    /** Shows so many new jobs, which have waited for some seconds and ended. */
    see(count, more) {
      const submitMs = world.nowMs + SECOND_MS;
      world.advance(10 * SECOND_MS);
      const job = { user: STRANGER, cpus: 1, limitMs: HOUR_MS, submitMs };
      const times = { startMs: submitMs + 7000, endMs: submitMs + 8000 };
      const jobs = Array.from({ length: count }, (_, id) => ({
        id: `${submitMs}:${id}`,
        ...job,
        ...times,
      }));
      self.send({ jobs, ...more });
    },
  };
  return self;
}

const medianMs = ({ model, world }) =>
  model().forecast({ cpus: 1, limitMs: HOUR_MS }, world.nowMs).boundMs(0.5);

describe('a wait model', () => {
  async function started() {
    const lab = campus();
    lab.boot();
    await lab.report();
    return lab;
  }

  test('outlasts a rebuild of the engine, a crash and a stop', async () => {
    const lab = await started();
    lab.see(5);
    lab.world.broker.parts.scheduler.discard();
    expect(lab.learnt()).toBe(5);
    lab.world.advance(SECOND_MS);
    lab.see(2);
    lab.crash();
    expect(lab.learnt()).toBe(5);
    await lab.report();
    lab.see(3);
    lab.boot();
    expect(lab.learnt()).toBe(8);
    expect(readFileSync(lab.world.databasePath, 'latin1')).not.toContain(STRANGER);
  });

  test('is written only when it has news, and then not at every report', async () => {
    const lab = await started();
    const [saveModel, saveSource] = ['saveModel', 'saveSource'].map((name) =>
      vi.spyOn(lab.world.store.waits, name),
    );
    for (let reports = 0; reports < 20; reports++) lab.see(0);
    expect([saveModel.mock.calls, saveSource.mock.calls]).toEqual([[], []]);

    saveModel.mockImplementation(() => void (lab.world.nowMs += 500));
    for (let reports = 0; reports < 20; reports++) lab.see(1);
    expect(saveModel.mock.calls.length).toBeGreaterThan(2);
    expect(saveModel.mock.calls.length).toBeLessThan(6);
  });

  test('that cannot be written harms no job, is warned of once, and is saved later', async () => {
    const lab = await started();
    const { world } = lab;
    const saveModel = vi.spyOn(world.store.waits, 'saveModel').mockImplementation(() => {
      throw new Error('the disk is full');
    });
    for (let reports = 0; reports < 20; reports++) lab.see(1);
    await world.broker.serviceFor(world.broker.owner).submit({ command: ['x'] });
    expect([world.launches.length, world.faults, world.broker.healthy]).toEqual([1, [], true]);
    expect(world.warnings.filter((text) => text.includes('not saved'))).toHaveLength(1);
    saveModel.mockRestore();
    world.advance(MINUTE_MS);
    lab.crash();
    expect(lab.learnt()).toBe(20);
  });

  test.for(['{"jobsLe', '{}', 'null', '{"version":2}'])(
    'that is stored as %s is replaced',
    async (text) => {
      const lab = await started();
      lab.see(5);
      lab.world.advance(SECOND_MS);
      lab.world.store.waits.saveModel('campus', 'main', text);
      lab.crash();
      expect(lab.world.warnings.at(-1)).toContain('waits at campus/main cannot be read');
      await lab.report();
      lab.see(1);
      expect([lab.learnt(), lab.asked()]).toEqual([1, 2]);
    },
  );

  test('is dropped when the name of its site comes to mean another cluster', async () => {
    const lab = await started();
    lab.see(5);
    lab.boot();
    await lab.report({ identity: 'c2@head' });
    lab.crash();
    expect([lab.learnt(), lab.asked()]).toEqual([0, 2]);
  });

  test('takes the waits of jobs that have left the queue to the thread that quotes', async () => {
    const lab = campus(async () => ({ jobs: pastJobs(300, lab.world.nowMs) }));
    lab.boot();
    await lab.report();
    for (let reports = 0; reports < 5; reports++) lab.see(1);
    lab.see(0);
    const copied = restoreConditions(structuredClone(conditionsForCopy(lab.fleet())));
    const copy = copied.get('campus').queues.get('main');
    expect(medianMs({ ...lab, model: () => copy }) / medianMs(lab)).toBeCloseTo(1, 2);
  });

  test('forecasts alike on the thread that quotes', async () => {
    const lab = campus(async () => ({ jobs: pastJobs(300, lab.world.nowMs) }));
    lab.boot();
    const waiting = pastJobs(3, lab.world.nowMs).map((job) => ({
      ...job,
      startMs: undefined,
      endMs: undefined,
    }));
    await lab.report({ jobs: waiting });
    const copied = restoreConditions(structuredClone(conditionsForCopy(lab.fleet())));
    const copy = copied.get('campus').queues.get('main');
    expect(medianMs({ ...lab, model: () => copy })).toBe(medianMs(lab));
    expect(medianMs(lab)).toBeGreaterThan(10 * MINUTE_MS);
  });
});

describe("a cluster's accounting", () => {
  test('is learnt once, by the pool of each job, while reports go on', async () => {
    const lab = campus(async () => ({
      jobs: [...pastJobs(300, lab.world.nowMs), ...pastJobs(20, lab.world.nowMs, 'big')],
    }));
    lab.boot();
    lab.send();
    lab.see(2);
    expect([lab.site().history, lab.learnt()]).toEqual(['its accounting is being read', 2]);
    expect(medianMs(lab)).toBeLessThan(MINUTE_MS);
    await lab.report();
    expect(medianMs(lab)).toBeGreaterThan(10 * MINUTE_MS);
    lab.crash();
    await lab.report();
    expect(lab.asked()).toBe(1);
    expect(lab.site()).toMatchObject({
      history: 'its history is from its accounting',
      pools: [
        { waits: { jobsLearnt: 300, guessing: false } },
        { waits: { jobsLearnt: 20, guessing: true } },
      ],
    });
  });

  test('that refuses is not asked again', async () => {
    const lab = campus();
    for (let boots = 0; boots < 2; boots++) {
      lab.boot();
      await lab.report();
      lab.world.advance(2 * DAY_MS);
      await lab.report();
    }
    expect([lab.asked(), lab.site().history]).toEqual([1, 'there is no sacct']);
  });

  test('is not asked where the settings rule it out, or by the broker of one run', async () => {
    const lab = campus();
    lab.boot();
    await lab.report({ whyNoAccounting: 'PrivateData' });
    expect(lab.site().history).toBe('PrivateData');
    lab.boot(undefined, { readsAccounting: false });
    await lab.report();
    expect(lab.asked()).toBe(0);
  });

  test('that does not answer is tried ever less often, and replaces no more than it brings', async () => {
    const lab = campus(() => Promise.reject(new Error('the connection closed')));
    lab.boot();
    for (let minutes = 0; minutes < 60; minutes++) {
      await lab.report();
      lab.world.advance(MINUTE_MS);
    }
    expect([lab.asked(), lab.site().history]).toEqual([3, expect.stringContaining('tried again')]);
    lab.see(9);
    lab.world.driverExtras.readAccounting.mockResolvedValue({ jobs: pastJobs(4, lab.world.nowMs) });
    lab.world.advance(HOUR_MS);
    await lab.report();
    expect([lab.asked(), lab.learnt()]).toEqual([4, 9]);
  });
});

test('where others are hidden, a history file is learnt as the reports will show the queue', async () => {
  const hideOthers = vi.spyOn(WaitModel.prototype, 'hideOthers');
  onTestFinished(() => hideOthers.mockRestore());
  const lab = campus();
  lab.boot(asSacctDump(pastJobs(9, 1e12).map((job, index) => ({ ...job, user: `u${index}` }))));
  await lab.report({ hidesOthers: true });
  expect(hideOthers).toHaveBeenCalled();
  expect(lab.learnt()).toBe(9);
});

test('a history file takes the place of the accounting, and is learnt again only when it changes', async () => {
  const lab = campus();
  const dump = (count) => asSacctDump(pastJobs(count, 1e12));
  lab.boot(dump(50));
  await lab.report();
  lab.see(3);
  lab.boot(dump(50));
  await lab.report();
  expect(lab.learnt()).toBe(53);
  lab.boot(dump(40));
  await lab.report();
  expect([lab.learnt(), lab.asked()]).toEqual([40, 0]);
});
