import fc from 'fast-check';
import { expect, test } from 'vitest';
import { gridOf } from '../../../test/support/builders.ts';
import { fakeWorld } from '../../../test/support/fake-world.ts';
import { createPolicy } from '../../create-policy.ts';
import { allOf } from '../queries/listing.ts';

const FAILED = { how: 'exited', exitCode: 1 };
const command = ['x'];

function lab(cpus = 8) {
  const world = fakeWorld();
  const options = { grid: gridOf(cpus), create: () => createPolicy('auto') };
  const lab = {
    world,
    service: world.boot(options),
    restart: () => void (lab.service = world.boot(options)),
    submit: async (request = {}) => (await lab.service.submit({ command, ...request })).id,
    end: (id, report) =>
      world.end(
        world.launches.findLastIndex(({ tag }) => tag.startsWith(`${id}-`)),
        report,
      ),
    states: async () =>
      (await lab.service.jobs())
        .map(({ state, skipped }) => (skipped ? 'skipped' : state))
        .join(' '),
  };
  return lab;
}

test('a cleanup runs after a failure, and a job that waits for one is skipped after a success', async () => {
  const { submit, end, states, service } = lab();
  for (const parent of ['1', '6']) {
    await submit();
    await submit({ after: [parent] });
    await submit({ afterAny: [parent] });
    const onFailure = await submit({ afterFailure: [parent] });
    await submit({ after: [onFailure] });
  }
  end(1, FAILED);
  end(6);
  expect(await states()).toBe(
    'failed cancelled running running queued completed running running skipped skipped',
  );
  expect((await service.job('9')).reason).toBe('it is not needed, since job 6 did not fail');
  await expect(service.retry(['9'])).rejects.toThrow('runs only if job 6 fails');
});

test('a failure that a retry has mended no longer counts, also after a restart', async () => {
  const at = lab();
  await at.submit({ array: '1-2' });
  await at.submit({ afterFailure: ['1'] });
  at.end('1.1', FAILED);
  at.restart();
  await at.service.retry(['1.1']);
  at.end('1.1');
  at.end('1.2');
  expect(await at.states()).toBe('completed completed skipped');
});

test('a singleton waits for its namesakes, however they end', async () => {
  const { submit, end, states } = lab();
  await submit({ name: 'other' });
  await Promise.all([1, 2, 3].map(() => submit({ name: 'one', singleton: true })));
  expect(await states()).toBe('running running queued queued');
  end(2, FAILED);
  expect(await states()).toBe('running failed running queued');
});

test('task after task is promised as such', async () => {
  const { submit, service } = lab(2);
  await submit({ array: '1-2', limitSeconds: 100 });
  const deadline = new Date(1e12 + 400_000).toISOString();
  const request = { command, array: '1-2', afterEach: ['1'], limitSeconds: 100, deadline };
  expect((await service.quote(request)).promise).toBe('firm');
  expect((await service.submit(request)).promise).toBe('firm');
});

test('a retry can leave what was cancelled, and finds the dependants that could run again', async () => {
  const { submit, end, states, service } = lab();
  await submit({ array: '1-3' });
  await submit({ array: '1-3', afterEach: ['1'] });
  await submit({ after: ['2'] });
  end('1.1', FAILED);
  await service.cancel(['1.2']);
  end('1.2', { how: 'stopped' });
  expect(await service.cancelledDependants(['1'])).toEqual(['2', '3']);
  expect(await service.cancelledDependants(['1'], { failedOnly: true })).toEqual(['2.1']);
  const retried = await allOf(
    await service.retry(['1'], {}, { failedOnly: true, dependants: true }),
  );
  expect(retried.map(({ id }) => id)).toEqual(['1.1', '2.1']);
  await expect(service.retry(['1'], {}, { failedOnly: true })).rejects.toThrow('was cancelled');
  await service.retry(['1'], { priority: 9 }, { dependants: true });
  expect((await service.job('3')).priority).toBe(50);
  expect(await states()).toBe('running running running queued queued queued queued');
});

test('a job continues after its limit as often as it asked, and is promised nothing', async () => {
  const at = lab();
  const deadline = new Date(1e12 + 3_600_000).toISOString();
  const terms = { command, limitSeconds: 10, deadline };
  const first = await at.service.submit({ ...terms, continues: 2 });
  const second = await at.service.submit({ ...terms, after: ['1'] });
  expect([first, second].map(({ promise, answer }) => [promise, answer.openEnd])).toEqual([
    [null, 'it may continue after its limit'],
    [null, 'it waits for job 1, which may continue after its limit'],
  ]);
  at.end(1, { how: 'limit' });
  at.restart();
  at.end(1, { how: 'limit' });
  expect(await at.states()).toBe('running queued');
  at.end(1, { how: 'limit' });
  expect(await at.states()).toBe('timeout cancelled');
  expect(at.world.launches.map(({ environment }) => environment.GRIDLARK_ATTEMPT)).toEqual([
    '1',
    '2',
    '3',
  ]);
});

test('so does one that fails once it has been warned, but not one that fails sooner', async () => {
  const { submit, end, states, world } = lab();
  const terms = { limitSeconds: 600, continues: 1, signal: { name: 'USR1', secondsBefore: 60 } };
  const failAfter = (id, ms) =>
    end(id, { ...FAILED, startedMs: world.nowMs - ms, endedMs: world.nowMs });
  await submit(terms);
  await submit(terms);
  world.advance(545_000);
  failAfter(1, 545_000);
  failAfter(2, 500_000);
  expect(await states()).toBe('running failed');
  world.advance(545_000);
  failAfter(1, 545_000);
  expect(await states()).toBe('failed failed');
});

/** What a job's dependencies allow, given all the jobs: `run`, `wait`, `cancelled` or `skipped`. */
function allowed(job, jobs) {
  const isOpen = ({ finishedAt }) => finishedAt === null;
  const failed = (other) => !isOpen(other) && other.state !== 'completed' && !other.skipped;
  const named = (id) => jobs.filter((other) => other.id.split('.')[0] === id);
  const sameTask = (id) =>
    named(id).filter((other) => other.id === `${id}.${job.id.split('.')[1]}`);
  const needed = [
    ...job.after.flatMap(named),
    ...job.afterEach.flatMap((id) => (sameTask(id).length > 0 ? sameTask(id) : named(id))),
  ];
  const isSkipped =
    needed.some(({ skipped }) => skipped) ||
    job.afterFailure.map(named).some((tasks) => !tasks.some(isOpen) && !tasks.some(failed));
  if (needed.some(failed) || isSkipped)
    return [needed.some(failed) && 'cancelled', isSkipped && 'skipped'];
  const withEarlier = (id) => {
    const dropped = named(id).find(({ state }) => state === 'cancelled');
    const { after = [], afterAny = [], afterFailure = [], afterEach = [] } = dropped ?? {};
    return [
      ...named(id),
      ...[after, afterAny, afterFailure, afterEach].flat().flatMap(withEarlier),
    ];
  };
  const awaited = [...needed, ...[...job.afterAny, ...job.afterFailure].flatMap(withEarlier)];
  return [awaited.some(isOpen) || job.hold ? 'queued' : 'running'];
}

test('whatever the order of ends, holds and restarts, a job runs just when its dependencies allow', async () => {
  const kind = fc.constantFrom('after', 'afterAny', 'afterFailure', 'afterEach');
  const event = fc.record({
    type: fc.constantFrom(
      'submit',
      'submit',
      'complete',
      'complete',
      'fail',
      'hold',
      'release',
      'restart',
    ),
    pick: fc.nat(),
    isArray: fc.boolean(),
    waits: fc.array(fc.tuple(fc.nat(), kind), { maxLength: 2 }),
  });
  const check = async (events) => {
    const at = lab(100);
    for (const { type, pick, isArray, waits } of events) {
      const before = await at.service.jobs();
      const any = (state) => {
        const some = before.filter((job) => job.state === state);
        return some[pick % some.length]?.id;
      };
      const count = Number.parseInt(before.at(-1)?.id ?? '0');
      if (type === 'submit') {
        const lists = {};
        const kinds = new Map(count > 0 ? waits.map(([n, kind]) => [1 + (n % count), kind]) : []);
        for (const [id, kind] of kinds) (lists[kind] ??= []).push(String(id));
        await at.submit({ ...lists, array: isArray ? `1-${2 + (pick % 2)}` : undefined });
      } else if (type === 'restart') at.restart();
      else if (type === 'complete' || type === 'fail') {
        if (any('running')) at.end(any('running'), type === 'fail' ? FAILED : undefined);
      } else if (any('queued'))
        await at.service.update(any('queued'), { changes: { hold: type === 'hold' } });

      const jobs = await at.service.jobs();
      for (const job of jobs.filter(({ exitCode }) => exitCode === null))
        expect(allowed(job, jobs), job.id).toContain(job.skipped ? 'skipped' : job.state);
    }
    expect(at.world.faults).toEqual([]);
  };
  await fc.assert(fc.asyncProperty(fc.array(event, { minLength: 20, maxLength: 40 }), check), {
    numRuns: 25,
    seed: 1,
  });
});

test('a cleanup that has yet to start waits again for a job that is retried', async () => {
  const { submit, end, states, service } = lab();
  await submit();
  await submit();
  await submit({ afterAny: ['1', '2'] });
  await submit({ afterFailure: ['1'], after: ['2'] });
  end(1, FAILED);
  await service.retry(['1']);
  end(2);
  expect(await states()).toBe('running completed queued queued');
  end(1);
  expect(await states()).toBe('completed completed running skipped');
});

test.for([false, true])(
  'a cleanup waits for the jobs before one that was dropped (restart: %s)',
  async (restarts) => {
    const at = lab();
    await at.submit({ array: '1-2' });
    await at.submit({ array: '1-2', after: ['1'] });
    await at.submit({ after: ['2'] });
    await at.submit({ afterAny: ['3'] });
    await at.submit({ afterFailure: ['2'] });
    at.end('1.1', FAILED);
    if (restarts) at.restart();
    expect(await at.states()).toBe('failed running cancelled cancelled cancelled queued queued');
    expect((await at.service.explain('4')).summary).toContain('waiting for job 1 to end');
    at.end('1.2');
    expect(await at.states()).toBe(
      'failed completed cancelled cancelled cancelled running running',
    );
  },
);

test('the cleanup of a job that its user cancels starts at once', async () => {
  const { submit, states, service } = lab();
  await submit();
  await submit({ after: ['1'] });
  await submit({ afterAny: ['2'] });
  await service.cancel(['2']);
  expect(await states()).toBe('running cancelled running');
});

test('a hold lasts when its batch is resumed', async () => {
  const { states, service, end } = lab(1);
  const batch = { jobs: ['a', 'b'].map((key) => ({ key, command })) };
  await service.putBatch('day', batch);
  await service.update('2', { changes: { hold: true } });
  await service.putBatch('day', batch);
  end(1);
  expect(await states()).toBe('completed queued');
});

test('an attempt that reaches its limit says so if its outputs could not come back', async () => {
  const { submit, end, service } = lab();
  await submit({ limitSeconds: 60, continues: 1 });
  end(1, { how: 'limit', keep: true, detail: 'its files are kept there' });
  const [first] = (await service.job('1')).attempts;
  expect(first.reason).toBe('stopped at its limit of 1m; its files are kept there');
});
