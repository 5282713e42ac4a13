import { Random } from '../../src/methods/random.ts';

export const LOG_START = 1_700_000_000;

/** Jobs in seconds, by submission. Many share an instant, and those with long limits wait for long. */
export function busyJobs(count) {
  const random = new Random(1);
  let submit = 0;
  return Array.from({ length: count }, (_, index) => {
    const limit = [600, 3600, 36_000][random.below(3)];
    return {
      id: String(index + 1),
      submit: (submit += 60 * random.below(4)),
      wait: 60 * random.below(limit / 100),
      runtime: 60 * (1 + random.below(limit / 60)),
      limit,
      cpus: 2 ** random.below(5),
      user: 1 + random.below(6),
      queue: 1 + random.below(2),
      partition: ['batch', 'gpu'][random.below(2)],
    };
  });
}

export function asSwf(jobs, header = ['; MaxProcs: 512', `; UnixStartTime: ${LOG_START}`]) {
  const rows = jobs.map(
    ({ id, submit, wait, runtime, cpus, limit, user, queue }) =>
      `${id} ${submit} ${wait} ${runtime} ${cpus} -1 -1 ${cpus} ${limit} -1 1 ${user} -1 -1 ${queue} -1 -1 -1`,
  );
  return `${[...header, ...rows].join('\n')}\n`;
}

/** `hold` is the part of a job's wait before it was eligible. */
export function asSacct(jobs) {
  const header = 'JobID|Partition|QOS|User|Submit|Eligible|Start|ElapsedRaw|TimelimitRaw|NCPUS';
  const rows = jobs.map((job) => {
    const times = [0, job.hold ?? 0, job.wait].map((after) => LOG_START + job.submit + after);
    const sizes = [job.runtime, job.limit / 60, job.cpus];
    return [job.id, job.partition, `q${job.queue}`, `u${job.user}`, ...times, ...sizes].join('|');
  });
  return `${[header, ...rows].join('\n')}\n`;
}
