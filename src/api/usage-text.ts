/** What a job used against what it asked for, in the terminal and in the dashboard. */
import { formatSeconds, formatSize, SECOND_MS } from '../model/units.ts';
import { plural } from '../model/words.ts';
import type { JobDetail } from './schemas.ts';

/** Such as `3m (25% of 4 CPUs for 3m)`. */
export function cpuTimeText(job: JobDetail): string | null {
  const { usage, array, cpus, startedAt, finishedAt } = job;
  const used = usage?.cpuSeconds;
  if (typeof used !== 'number') return null;
  const seconds = (Date.parse(finishedAt ?? '') - Date.parse(startedAt ?? '')) / SECOND_MS;
  const asked = array ? array.askedCpuSeconds : cpus * seconds;
  if (!(asked > 0)) return formatSeconds(used);
  const whole = array
    ? `the ${formatSeconds(asked)} that ${plural(array.measuredTasks, 'task')} held`
    : `${plural(cpus, 'CPU')} for ${formatSeconds(seconds)}`;
  return `${formatSeconds(used)} (${share(used, asked)} of ${whole})`;
}

/** Such as `1G (25% of the 4G asked for)`. */
export function peakMemoryText({ usage, array, memoryBytes }: JobDetail): string | null {
  const peak = usage?.peakMemoryBytes;
  if (typeof peak !== 'number') return null;
  const size = formatSize(peak) + (array ? ' in the largest task' : '');
  if (memoryBytes === 0) return size;
  return `${size} (${share(peak, memoryBytes)} of the ${formatSize(memoryBytes)} asked for)`;
}

/** The flags to use next time, and what they rest on. */
export function suggestionText({ suggestion }: JobDetail): string | null {
  if (!suggestion) return null;
  const { changes, runs, longestSeconds, peakMemoryBytes } = suggestion;
  const { limitSeconds, memoryBytes, cpus } = changes;
  const flags = [
    limitSeconds && `--time ${formatSeconds(limitSeconds).replaceAll(' ', '')}`,
    memoryBytes && `--memory ${formatSize(memoryBytes)}`,
    cpus && `--cpus ${cpus}`,
  ];
  const facts = [
    `took up to ${formatSeconds(longestSeconds)}`,
    memoryBytes && peakMemoryBytes && `used up to ${formatSize(peakMemoryBytes)}`,
    cpus && `kept at most ${plural(cpus, 'CPU')} busy on average`,
  ];
  const basis = `${plural(runs, 'like run')} ${facts.filter(Boolean).join(', and ')}`;
  return `try ${flags.filter(Boolean).join(' ')} (${basis})`;
}

function share(part: number, whole: number): string {
  const percent = (100 * part) / whole;
  return percent > 0 && percent < 1 ? '<1%' : `${Math.round(percent)}%`;
}
