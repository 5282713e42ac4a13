import { groupBy } from './group-by.ts';
import type { Summary } from './results.ts';
import { formatSeconds } from './units.ts';
import { plural } from './words.ts';
import { totalSkipped } from './workload.ts';

/** Where a cluster was less busy than its log would have it, in the worst of these replays. */
export function backgroundWarnings(summaries: readonly Summary[]): string[] {
  const all = summaries.flatMap(({ backgrounds = [] }) => backgrounds);
  return [...groupBy(all, ({ site }) => site)].flatMap(([site, replays]) => {
    const { precededBy } = replays[0]!;
    const outlastedBy = Math.max(...replays.map((replay) => replay.outlastedBy));
    const skipped = Math.max(...replays.map((replay) => totalSkipped(replay.skippedByReason)));
    const reasons = new Set(replays.flatMap((replay) => Object.keys(replay.skippedByReason)));
    return [
      skipped > 0 &&
        `the background of ${site} leaves out ${plural(skipped, 'job')} (${[...reasons].join('; ')}), so waits there are too short`,
      precededBy > 0 &&
        `the background of ${site} begins ${formatSeconds(precededBy)} after your jobs do, so the cluster is empty until then`,
      outlastedBy > 0 &&
        `the background of ${site} submits its last job ${formatSeconds(outlastedBy)} before yours end, so waits after that are too short`,
    ].filter((warning) => warning !== false);
  });
}
