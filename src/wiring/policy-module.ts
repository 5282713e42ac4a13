import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import { pathToFileURL } from 'node:url';
import { badInput, messageOf } from '../model/errors.ts';
import type { PolicyDefinition } from '../policies/definition.ts';
import { findPolicy } from '../policies/registry.ts';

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
