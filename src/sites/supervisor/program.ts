/** The Perl programs that supervise jobs, and what they are told of a job. `perl/supervise.pl` is their core. */
import { readFileSync } from 'node:fs';
import { formatSize, SECOND_MS } from '../../model/units.ts';
import type { Launch, Usage } from '../site.ts';

const LIBRARY = ['system', 'processes', 'usage', 'warning', 'logs', 'supervise'];

/** Why a supervisor may end a job. */
export const CAUSES = ['limit', 'stopped', 'signal'] as const;

/** What a supervisor enforces. */
export interface Supervision extends Pick<Launch, 'limitMs' | 'warning'> {
  /** The time between TERM and KILL. */
  readonly graceMs: number;
  /** The most that is kept of each log. */
  readonly maxLogBytes?: number;
}

/** One text that needs no other file. Each part is a block, so its variables are its own. The build copies the parts to dist/. */
export function perlProgram(main: 'launcher' | 'wrapper'): string {
  const read = (name: string) => readFileSync(new URL(`perl/${name}.pl`, import.meta.url), 'utf8');
  return [...LIBRARY, main].map((name) => `{\n#line 1 ${name}.pl\n${read(name)}}\n`).join('');
}

/** Names and values in turn, as `supervise` takes them. */
export function settingsOf({ graceMs, limitMs, warning, maxLogBytes }: Supervision): string[] {
  const seconds = (ms: number) => String(ms / SECOND_MS);
  const words = ['grace', seconds(graceMs)];
  if (limitMs !== undefined) words.push('limit', seconds(limitMs));
  if (warning) words.push('warning', warning.signal, 'warn_before', seconds(warning.beforeMs));
  if (maxLogBytes) words.push('max_log', String(maxLogBytes), 'cut_notice', cutNotice(maxLogBytes));
  return words;
}

export const cutNotice = (maxLogBytes: number) =>
  `\ngridlark: this log was cut at ${formatSize(maxLogBytes)}, the site's maxLog; the job was not stopped\n`;

/** Reads the words of `usage_of`. */
export function readUsage([cpuMs = '', peakBytes = '']: readonly string[]): Usage | undefined {
  if (![cpuMs, peakBytes].every((word) => /^\d{1,15}$/.test(word))) return undefined;
  return { cpuSeconds: Number(cpuMs) / SECOND_MS, peakMemoryBytes: Number(peakBytes) };
}
