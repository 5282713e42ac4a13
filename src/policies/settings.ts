import { at, badInput } from '../model/errors.ts';
import { suggest } from '../model/words.ts';
import type { FileReaders, Parameters, PolicyDefinition, Settings } from './definition.ts';

export const DEFAULT_SEED = 1;

export interface PolicyOptions {
  readonly seed?: number;
  /** Values for the policy's parameters, as after `--set`. */
  readonly settings?: Readonly<Record<string, string | number | boolean>>;
}

/** Every parameter's value: the stated one, or else its default. */
export function settingsFor(
  definition: PolicyDefinition,
  settings: PolicyOptions['settings'] = {},
  files: FileReaders,
): Settings<Parameters> {
  const parameters = definition.parameters ?? {};
  const names = Object.keys(parameters);
  for (const key of Object.keys(settings)) {
    if (names.includes(key)) continue;
    const hint = names.length === 0 ? 'it has none to set' : suggest(key, names);
    throw badInput(`the policy ${definition.name} has no parameter "${key}"; ${hint}`);
  }
  const values = Object.entries(parameters).map(([name, parameter]): [string, unknown] => [
    name,
    at(`--set ${name}`, () => parameter.parse(String(settings[name] ?? parameter.default), files)),
  ]);
  return Object.fromEntries(values);
}
