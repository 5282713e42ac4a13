import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import { pathToFileURL } from 'node:url';
import { createPolicy } from '../create-policy.ts';
import { badInput, messageOf } from '../model/errors.ts';
import type { PolicyDefinition } from '../policies/definition.ts';
import { findPolicy } from '../policies/registry.ts';
import type { PolicyOptions } from '../policies/settings.ts';

/** A policy as its user named it. It is plain data, so a worker thread can make the same choice. */
export interface PolicyFlags {
  readonly policy?: string;
  readonly seed?: number;
  readonly set?: Readonly<Record<string, string>>;
}

export interface PolicyChoice extends PolicyOptions {
  readonly policy: PolicyDefinition;
}

/** Refuses a wrong name or setting now, before anything slow is done or anything is written. */
export async function choosePolicy({ policy, seed, set }: PolicyFlags): Promise<PolicyChoice> {
  const choice = { policy: await loadPolicy(policy), seed, settings: set };
  createPolicy(choice.policy, choice);
  return choice;
}

/** A built-in policy by its name, or a user's by the path of its module. */
export async function loadPolicy(nameOrPath: string | undefined): Promise<PolicyDefinition> {
  if (nameOrPath === undefined || !/\/|\.[cm]?[jt]s$/.test(nameOrPath))
    return findPolicy(nameOrPath);
  const path = nameOrPath;
  if (!existsSync(path)) throw badInput(`${path}: no such file`);
  const module = (await import(pathToFileURL(path).href).catch((error: unknown) => {
    throw badInput(`${path}: the module does not load: ${messageOf(error)}`);
  })) as { default?: Partial<PolicyDefinition> };
  const definition = module.default;
  if (typeof definition?.create !== 'function') {
    throw badInput(
      `${path}: the default export must be an object with a create function; see examples/smallest-first.js`,
    );
  }
  return {
    name: basename(path).replace(/\.\w+$/, ''),
    description: '',
    seeded: true,
    ...definition,
    create(settings, context) {
      const policy = definition.create?.(settings, context);
      if (typeof policy?.decide === 'function') return policy;
      throw badInput(`${path}: create must return an object with a decide function`);
    },
  };
}
