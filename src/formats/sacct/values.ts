/** The values that `sacct` prints. */
import { badInput } from '../../model/errors.ts';
import { MEBIBYTE, parseDuration, parseSize } from '../../model/units.ts';

/** Slurm once marked memory as per CPU with bit 31 of its megabytes, and later versions print such records raw. */
const PER_CPU_MARK = 2 ** 31 * MEBIBYTE;

/** What `sacct` prints in place of a time, a limit or an amount. */
export const NO_VALUE = /^(|unknown|none|n\/a|unlimited|partition_limit|invalid|0\?)$/i;

/** As other durations, but Slurm says that `12:34` is minutes and seconds. */
export function parseSpan(text: string): number {
  return parseDuration(/^\d+:[\d.]+$/.test(text) ? `0:${text}` : text);
}

/** Some versions shorten 2,048 CPUs or nodes to `2K`. */
export function parseCount(text: string): number {
  if (!/^\d+(\.0+|(\.\d+)?[KM])?$/i.test(text)) throw badInput(`"${text}" is not a count`);
  return parseSize(text);
}

/** A job's whole memory. Before Slurm 21.08, `c` or `n` follows an amount for each CPU or node. */
export function parseMemory(text: string, cpus: number, nodes: number): number {
  const [, amount = '', each] = /^(.*?)([cn])?$/is.exec(text)!;
  const bytes = parseSize(/\d$/.test(amount) ? `${amount}M` : amount);
  if (bytes >= PER_CPU_MARK) return (bytes - PER_CPU_MARK) * cpus;
  return bytes * (each === undefined ? 1 : each.toLowerCase() === 'c' ? cpus : nodes);
}

/** Reads a list of trackable resources, such as `cpu=4,gres/gpu=1,mem=8G`. */
export function parseTres(text: string): ReadonlyMap<string, string> {
  return new Map(
    text.split(',').map((item) => {
      const [name, amount] = item.split('=');
      if (!name || !amount) throw badInput(`"${text}" is not a list like cpu=4,mem=8G`);
      return [name.trim().toLowerCase(), amount.trim()];
    }),
  );
}

/** `gres/gpu` already counts those that are listed again by type, as `gres/gpu:a100`. */
export function gpusIn(tres: ReadonlyMap<string, string>): number | undefined {
  const total = tres.get('gres/gpu');
  if (total !== undefined) return parseCount(total);
  let gpus: number | undefined;
  for (const [name, amount] of tres) {
    if (name.startsWith('gres/gpu:')) gpus = (gpus ?? 0) + parseCount(amount);
  }
  return gpus;
}
