import { debit, tallyOf } from '../../src/model/resources.ts';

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
    for (const { job } of runs) debit(free, job);
    expect(
      free.cpus === pool.free.cpus &&
        free.memoryBytes === pool.free.memoryBytes &&
        free.gpus === pool.free.gpus,
      `${pool.name} has free what its runs leave`,
    );
  }
}
