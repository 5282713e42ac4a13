import { debit, fitsWithin, tallyOf } from '../../src/model/resources.ts';

/** Recounts an engine's state from scratch, and throws if the running counts disagree. */
export function checkSanity({ state: { jobs, pools, queue, ledger } }) {
  const all = [...jobs.values()];
  const expect = (holds, claim) => {
    if (!holds) throw new Error(`the engine's state is inconsistent: expected that ${claim}`);
  };
  const same = (listed, wanted) => {
    const items = [...listed];
    const set = new Set(items);
    return items.length === wanted.length && wanted.every((item) => set.has(item));
  };

  expect(
    same(
      queue,
      all.filter((job) => job.phase === 'queued'),
    ),
    'the queue holds the queued jobs',
  );
  expect(
    same(
      ledger.reservations,
      all.flatMap((job) => job.reservation ?? []),
    ),
    'the ledger.reservations the reservations',
  );
  for (const job of all) {
    expect(
      (job.phase === 'running') === (job.run !== undefined),
      `job ${job.id} has a run only while running`,
    );
    expect(!(job.run && job.reservation), `job ${job.id} gave up its reservation when it started`);
  }
  for (const pool of pools) {
    const runs = all.flatMap(({ run }) => (run?.pool === pool && !run.released ? run : []));
    const assigned = all.filter((job) => job.phase === 'assigned' && job.assignment?.pool === pool);
    expect(same(pool.running, runs), `${pool.name} lists its runs`);
    expect(same(pool.assigned, assigned), `${pool.name} lists its assigned jobs`);
    const free = tallyOf(pool.capacity);
    for (const { held } of runs) debit(free, held);
    expect(
      free.cpus === pool.free.cpus &&
        free.memoryBytes === pool.free.memoryBytes &&
        free.gpus === pool.free.gpus,
      `${pool.name} has free what its runs leave`,
    );
    const leftByNode = new Map();
    for (const part of runs.flatMap(({ held }) => held.parts ?? [])) {
      const key = `${part.shape.index} ${part.node}`;
      if (!leftByNode.has(key)) leftByNode.set(key, { part, left: tallyOf(part.shape) });
      debit(leftByNode.get(key).left, part);
    }
    for (const [key, { part, left }] of leftByNode) {
      const counted = pool.nodeUse.now.plan.freeAt(part, 0);
      expect(Math.min(...Object.values(left)) >= 0, `node ${key} of ${pool.name} is not overfull`);
      expect(
        fitsWithin(left, counted) && fitsWithin(counted, left),
        `node ${key} of ${pool.name} has free what its runs leave`,
      );
    }
    for (const { job, held } of runs)
      expect(fitsWithin(job, held), `job ${job.id} holds all that it asked for`);
  }
}
