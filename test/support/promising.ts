/** First come, first served on the first pool. It predicts half of the limit, and promises whatever that allows. */
export function optimist(probability = 0.8) {
  const predictMs = (job) => job.estimateMs / 2;
  return {
    predictMs,
    quote: (jobs, { nowMs }) =>
      jobs.every((job) => job.limitMs < Infinity && nowMs + predictMs(job) <= job.deadlineMs)
        ? { promise: { kind: 'likely', probability } }
        : {},
    decide(round) {
      for (const job of round.arrivals) round.promise(job, { kind: 'likely', probability });
      for (const job of round.queue) if (round.start(job, round.pools[0])) break;
    },
  };
}

/** A CPU-second costs 1 in `slow`, and 4 in `fast`, which is twice as quick. */
export const PRICED_GRID = {
  sites: [
    { name: 'slow', price: 3600, pools: [{ name: 'p', cpus: 1 }] },
    { name: 'fast', price: 4 * 3600, pools: [{ name: 'p', cpus: 1, speed: 2 }] },
  ],
};
