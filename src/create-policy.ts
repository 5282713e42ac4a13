/** Hands a policy what it cannot fetch for itself: the files that its settings name, and a way to replay. */
import type { Copied, Policy } from './engine/policy.ts';
import { readFis } from './formats/fis.ts';
import { arrayOf } from './model/indexed.ts';
import { DEFAULT_SEED, settingsFor, type PolicyOptions } from './policies/settings.ts';
import type { PolicyDefinition, Replay } from './policies/definition.ts';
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
  const create = (): Policy => {
    const replayAll: Replay = (...what) => arrayOf(replay(...what).jobs);
    const instance = definition.create(values, { seed, replay: replayAll });
    if (Object.isExtensible(instance)) {
      instance.drawsRandomNumbers = definition.seeded;
      instance.copyForForecast ??= (copied) => asAfterRestart(instance, create(), copied);
    }
    return instance;
  };
  return create;
}

/** Gives a new instance of a policy what a restart would: the saved state, and the unfinished jobs. */
function asAfterRestart(
  original: Policy,
  copy: Policy,
  { jobs, view }: Copied,
): Policy | undefined {
  // A definition may hand out the same instance every time.
  if (copy === original) return undefined;
  const saved = original.save?.();
  if (saved !== undefined) copy.restore?.(structuredClone(saved));
  for (const job of jobs.values()) copy.onArrival?.(job, view);
  return copy;
}

export function readSettings(definition: PolicyDefinition, settings: PolicyOptions['settings']) {
  return settingsFor(definition, settings, { fuzzySystem: readFis });
}
