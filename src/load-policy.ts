/** Creates policies whose settings may name files, which the policies themselves cannot read. */
import type { Policy } from './engine/policy.ts';
import { readFis } from './formats/fis.ts';
import { DEFAULT_SEED, settingsFor, type PolicyOptions } from './policies/create.ts';
import type { PolicyDefinition } from './policies/definition.ts';
import { findPolicy } from './policies/registry.ts';

export function createPolicy(
  policy: string | PolicyDefinition,
  options: PolicyOptions = {},
): Policy {
  return policyFactory(policy, options)();
}

/** Reads the settings once, so that every instance has the same ones whatever becomes of the files. */
export function policyFactory(
  policy: string | PolicyDefinition,
  { seed = DEFAULT_SEED, settings }: PolicyOptions = {},
): () => Policy {
  const definition = typeof policy === 'string' ? findPolicy(policy) : policy;
  const values = settingsFor(definition, settings, { fuzzySystem: readFis });
  return () => definition.create(values, { seed });
}
