/** Hands a policy what it cannot fetch for itself: the files that its settings name, and a way to replay. */
import type { Policy } from './engine/policy.ts';
import { readFis } from './formats/fis.ts';
import { arrayOf } from './model/indexed.ts';
import { DEFAULT_SEED, settingsFor, type PolicyOptions } from './policies/settings.ts';
import type { PolicyDefinition } from './policies/definition.ts';
import { findPolicy } from './policies/registry.ts';
import { replay } from './simulator/replay.ts';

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
  const values = readSettings(definition, settings);
  return () =>
    definition.create(values, { seed, replay: (...what) => arrayOf(replay(...what).jobs) });
}

export function readSettings(definition: PolicyDefinition, settings: PolicyOptions['settings']) {
  return settingsFor(definition, settings, { fuzzySystem: readFis });
}
