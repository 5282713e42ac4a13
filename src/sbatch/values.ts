/** The values of `sbatch`'s options, in Slurm's own grammar. */
import { parseArray } from '../model/array.ts';
import { badInput } from '../model/errors.ts';
import { signalName, SIGNALS } from '../model/signals.ts';
import { GPU_TYPE } from '../model/gpus.ts';
import { totalOf } from '../model/total.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../model/units.ts';

export function parseCount(text: string): number {
  if (!/^\+?0*[1-9]\d{0,8}$/.test(text)) throw badInput('it must be a whole number, from 1 up');
  return Number(text);
}

/** A time limit, rounded up to whole minutes. Zero is no limit. */
export function parseLimitMs(text: string): number | undefined {
  if (/^(-1|unlimited|infinite)$/i.test(text)) return undefined;
  const [, days, clock] = /^(?:(\d{1,6})-)?(\d{1,9}(?::\d{1,9}){0,2})$/.exec(text) ?? [];
  if (!clock)
    throw badInput(
      'it is not a time as Slurm writes one: minutes, minutes:seconds, hours:minutes:seconds, or days-hours:minutes',
    );
  const parts = clock.split(':').map(Number);
  if (days === undefined && parts.length < 3) parts.unshift(0);
  const [hours = 0, minutes = 0, seconds = 0] = parts;
  const ms =
    Number(days ?? 0) * DAY_MS + hours * HOUR_MS + minutes * MINUTE_MS + seconds * SECOND_MS;
  return Math.ceil(ms / MINUTE_MS) * MINUTE_MS || undefined;
}

/** A size, rounded up to whole mebibytes. */
export function parseMebibytes(text: string): number {
  const [, amount, unit = 'm'] = /^\+?(\d{1,12})(?:([kmgt])b?)?$/i.exec(text) ?? [];
  if (!amount)
    throw badInput('it is not a size as Slurm writes one: a whole number, and then K, M, G or T');
  return Math.ceil(Number(amount) * 1024 ** ('kmgt'.indexOf(unit.toLowerCase()) - 1));
}

/** `2`, `2-4`, `1k`, or a list of counts such as `1,2,4` or `1-9:4`. */
export function parseNodeRange(text: string): { least: number; most: number } {
  const count = (each: string) => (/^\d+k$/i.test(each) ? 1024 * parseInt(each) : parseCount(each));
  const counts = /[,:]/.test(text) ? parseArray(text).tasks : text.split('-', 3).map(count);
  const [least = 0, most = 0] = [counts[0], counts.at(-1)];
  if (least < 1 || most < least || (counts.length > 2 && !/[,:]/.test(text)))
    throw badInput('it must be a number of nodes, or a range such as 2-4');
  return { least, most };
}

/** How many nodes a list such as `n[1-3,7],big` names. */
export function countHosts(list: string): number {
  const inRange = (range: string) => {
    const [first = 0, last = first] = range.split('-').map(Number);
    return last - first + 1 || 1;
  };
  return totalOf([...new Set(list.match(/(?:\[[^\]]*\]|[^,\s])+/g))], (name) =>
    [...name.matchAll(/\[([^\]]*)\]/g)].reduce(
      (product, [, ranges]) => product * totalOf(ranges!.split(','), inRange),
      1,
    ),
  );
}

/** Slurm's array, as `parseArray` takes it. Slurm allows brackets, and takes `%0` for no bound. */
export function parseArrayText(text: string): string {
  const plain = text.replace(/[[\]]/g, '').replace(/%0*$|,$/, '');
  parseArray(plain);
  return plain;
}

export interface GpuRequest {
  readonly count: number;
  readonly types: readonly string[];
}

/** `2`, `a100:2` or `a100`, or several of them. */
export function parseGpuList(text: string): GpuRequest {
  const byType = new Map(
    text.split(',').map((entry) => {
      const parts = entry.split(/[:=]/);
      const count = /^\d{1,6}$/.test(parts.at(-1)!) ? Number(parts.pop()) : 1;
      if (parts.length > 1 || !parts.every((type) => GPU_TYPE.test(type) && !/^-\d+$/.test(type)))
        throw badInput('it must be a number of GPUs, or a type and a number such as a100:2');
      return [parts[0], count];
    }),
  );
  const types = [...byType].flatMap(([type, count]) => (type && count > 0 ? type : []));
  return { count: totalOf([...byType.values()], (count) => count), types };
}

/** Reads `--gres` or `--tres-per-task`. `others` are the entries that are neither CPUs nor GPUs. */
export function parseResourceList(text: string) {
  const [gpus, others]: [string[], string[]] = [[], []];
  let cpus: number | undefined;
  for (const entry of /^none$/i.test(text) ? [] : text.split(',').filter(Boolean)) {
    const [, name, rest = '1'] = /^(?:gres[:/])?(gpu|cpu)(?:[:=](.*))?$/is.exec(entry) ?? [];
    if (!name) others.push(entry);
    else if (/gpu/i.test(name)) gpus.push(rest);
    else cpus = parseCount(rest);
  }
  return { cpus, gpus: gpus.length > 0 ? parseGpuList(gpus.join()) : undefined, others };
}

/** The signal that `--signal` sends before the limit. It goes to the script itself, or else to its steps. */
export function parseWarning(text: string) {
  const [, flags = '', word = '', seconds = '60'] =
    /^(?:(B|R|BR|RB)?:)?(?:SIG)?(\w+)(?:@(\d{1,5}))?$/i.exec(text) ?? [];
  const isNumber = /^\d\d?$/.test(word) && Number(word) > 0;
  const signal = signalName(word);
  if ((!isNumber && !SIGNALS.includes(signal)) || Number(seconds) > 0xffff)
    throw badInput('it must be a signal and up to 65535 seconds, as in USR1@60 or B:TERM@120');
  return { signal, seconds: Number(seconds), toScript: /b/i.test(flags) };
}

export function parseAppends(text: string): boolean {
  if (!/^[at]/i.test(text)) throw badInput('it must be append or truncate');
  return /^a/i.test(text);
}
