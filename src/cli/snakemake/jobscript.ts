import type { JobDescription } from '../../api/schemas.ts';
import { parseDeadline } from '../../model/deadline.ts';
import { badInput } from '../../model/errors.ts';
import { MEBIBYTE, parseNumber } from '../../model/units.ts';

interface Properties {
  readonly rule?: string;
  readonly groupid?: string;
  readonly threads?: number;
  readonly resources?: Readonly<Record<string, number | string | null>> | null;
}

/** Snakemake describes a job in a comment of its script. */
export function workOfJobscript(text: string): Omit<JobDescription, 'command'> {
  const { rule, groupid, threads, resources } = propertiesOf(text);
  // A resource that depends on a file yet to be made reads "<TBD>".
  const stated = (name: string) => {
    const value = resources?.[name] ?? '<TBD>';
    return value === '<TBD>' ? undefined : String(value);
  };
  const amount = (name: string, unit = 1) => {
    const value = stated(name);
    return value === undefined ? undefined : parseNumber(value) * unit;
  };
  const deadline = stated('deadline');
  const memory = amount('mem_mb', MEBIBYTE);
  return {
    name: rule ?? groupid ?? 'snakemake',
    cpus: threads || undefined,
    memoryBytes: memory && Math.ceil(memory),
    limitSeconds: amount('runtime', 60) || undefined,
    gpus: amount('gpu') ?? amount('gpus'),
    budget: amount('budget'),
    site: stated('site'),
    deadline:
      deadline === undefined
        ? undefined
        : new Date(parseDeadline(deadline, Date.now())).toISOString(),
  };
}

function propertiesOf(text: string): Properties {
  const [, json = '{}'] = /^# properties = (\{.*)$/m.exec(text) ?? [];
  try {
    // Python writes these words for numbers that JSON lacks. They can only be among a rule's params.
    return JSON.parse(
      json.replace(/("(?:[^"\\]|\\.)*")|-?Infinity|NaN/g, (_, quoted?: string) => quoted ?? 'null'),
    ) as Properties;
  } catch {
    throw badInput('its "# properties" line is not JSON');
  }
}
