// A policy of your own. Try it:
//   gridlark compare examples/replay/week.csv --policies easy,./examples/smallest-first.js --cpus 96

/** @type {import('gridlark').PolicyDefinition} */
export default {
  name: 'smallest-first',
  description: 'The least CPU time goes first, on the quickest pool that has room.',
  seeded: false,
  parameters: {
    patience: {
      description: 'Hours of waiting after which no job may pass.',
      default: '24',
      parse: Number,
    },
  },

  create: ({ patience }) => ({
    // The order of round.queue.
    order: (a, b) => a.cpus * a.estimateMs - b.cpus * b.estimateMs,

    // Called after every event. The engine checks each start, so a mistake here overbooks nothing.
    decide(round) {
      const jobs = [...round.queue];
      const overdue = jobs.filter((job) => round.nowMs - job.submitMs > patience * 3_600_000);
      for (const job of overdue.length > 0 ? overdue : jobs) {
        const [pool] = job.pools
          .filter((candidate) => round.canStart(job, candidate))
          .sort((a, b) => a.expectedMs(job) - b.expectedMs(job));
        if (pool) round.start(job, pool, { reason: 'it was the smallest job that fitted' });
      }
      if (overdue.some((job) => job.phase === 'running')) round.wakeAt(round.nowMs);
    },
  }),
};
