/** How users write GPUs: `2`, `a100:2`, or `a100` for one. */
import { badInput } from './errors.ts';
import { notNegative, parseInteger } from './units.ts';

export const GPU_TYPE = /^[\w.+-]+$/;

export interface Gpus {
  readonly gpus: number;
  readonly gpuType?: string;
}

export function parseGpus(text: string): Gpus {
  const [first = '', count, more] = text.split(':').map((part) => part.trim());
  // A type such as `1g.5gb` may begin with a digit, so only what is written as a number counts as one.
  if (count === undefined && /^[-+\d.,_\s]*(e[-+]?\d+)?$/i.test(first))
    return { gpus: notNegative(parseInteger(first)) };
  // Slurm's own `gpu:2` names no type.
  if (first === 'gpu' && count !== undefined) return parseGpus(text.slice(text.indexOf(':') + 1));
  if (more !== undefined || !GPU_TYPE.test(first))
    throw badInput(`"${text}" is not a number of GPUs, or a type and a number such as a100:2`);
  return { gpus: notNegative(parseInteger(count ?? '1')), gpuType: first };
}

export function formatGpus(gpus: number, gpuType: string | null | undefined): string {
  return gpuType ? `${gpuType}:${gpus}` : String(gpus);
}
