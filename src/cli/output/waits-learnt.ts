import { listSome, plural } from '../../model/words.ts';

interface PoolProgress {
  readonly name: string;
  readonly jobsLearnt: number;
  readonly guessing: boolean;
}

/** What a site's forecasts of waits rest on. */
export function describeWaits(pools: readonly PoolProgress[], note?: string | null): string {
  const phrase = ({ jobsLearnt, guessing }: PoolProgress) =>
    guessing
      ? `guessing, from ${plural(jobsLearnt, 'job')}`
      : `learnt from ${plural(jobsLearnt, 'job')}`;
  const each = pools.map((pool) =>
    pools.length > 1 ? `${phrase(pool)} in ${pool.name}` : phrase(pool),
  );
  return `waits: ${listSome(each, 8, '; ')}${note ? ` (${note})` : ''}`;
}
