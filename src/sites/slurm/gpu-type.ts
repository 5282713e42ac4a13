import type { Node } from './nodes.ts';

type Options = Record<string, string | number | boolean | undefined>;

const NAMING_GPUS = /^(gres|gpus(-per-\w+)?|tres-per-task)$/;

/**
 * The options with a GPU type as these nodes know it. Slurm minds the case of a type, and where GPUs have none,
 * a feature may stand for it.
 */
export function withKnownGpuType(
  options: Options,
  type: string | undefined,
  nodes: readonly Node[],
): Options {
  const types = nodes.flatMap(({ gpuTypes }) => Object.keys(gpuTypes));
  if (type === undefined || types.includes(type)) return options;
  const isWanted = (name: string) => name.toLowerCase() === type.toLowerCase();
  const known = types.find(isWanted);
  const feature = nodes.flatMap(({ features }) => features).find(isWanted);
  if (known === undefined && feature === undefined) return options;

  // A type is followed by its count, or by nothing.
  const named = new RegExp(`(^|[,:])${type.replace(/[.+]/g, '\\$&')}([:=]|(?=,|$))`, 'g');
  const renamed = { ...options };
  for (const [name, value] of Object.entries(options))
    if (NAMING_GPUS.test(name) && typeof value === 'string')
      renamed[name] = value.replace(named, (_, before: string, after: string) =>
        known === undefined ? `${before}${after ? '' : '1'}` : `${before}${known}${after}`,
      );
  if (known === undefined)
    renamed.constraint = [options.constraint, feature].filter(Boolean).join('&');
  return renamed;
}
