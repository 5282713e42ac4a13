import type { Policy } from '../engine/policy.ts';
import { at, badInput } from '../model/errors.ts';
import { suggest } from '../model/words.ts';
import { conservative } from './conservative.ts';
import type { PolicyDefinition } from './definition.ts';
import { easy } from './easy.ts';
import { edf } from './edf.ts';
import { fcfs } from './fcfs.ts';
import { sjbf } from './sjbf.ts';

const auto: PolicyDefinition = {
  ...edf,
  name: 'auto',
  description: "The default, and Gridlark's choice of policy. At present it is edf.",
};

export const POLICIES: readonly PolicyDefinition[] = [auto, fcfs, easy, conservative, sjbf, edf];

export const DEFAULT_SEED = 1;

export function findPolicy(name: string = auto.name): PolicyDefinition {
  const definition = POLICIES.find((policy) => policy.name === name);
  if (definition) return definition;
  const names = POLICIES.map((policy) => policy.name);
  throw badInput(`unknown policy "${name}"; ${suggest(name, names)}`);
}

export interface PolicyOptions {
  readonly seed?: number;
  /** Values for the policy's parameters, as after `--set`. */
  readonly settings?: Readonly<Record<string, string | number | boolean>>;
}

export function createPolicy(
  policy: string | PolicyDefinition,
  { seed = DEFAULT_SEED, settings = {} }: PolicyOptions = {},
): Policy {
  const definition = typeof policy === 'string' ? findPolicy(policy) : policy;
  const parameters = definition.parameters ?? {};
  const names = Object.keys(parameters);
  for (const key of Object.keys(settings)) {
    if (names.includes(key)) continue;
    const hint = names.length === 0 ? 'it has none to set' : suggest(key, names);
    throw badInput(`the policy ${definition.name} has no parameter "${key}"; ${hint}`);
  }
  const values = Object.entries(parameters).map(([name, parameter]): [string, unknown] => [
    name,
    at(`--set ${name}`, () => parameter.parse(String(settings[name] ?? parameter.default))),
  ]);
  return definition.create(Object.fromEntries(values), { seed });
}
