/** What `--export` lets a script have of its submitter's environment. */
import { valueOf, type SbatchOptions } from './options.ts';

type Environment = Readonly<Record<string, string>>;

export interface Exports {
  /** Whether all the submitter's variables go with the job. */
  readonly all: boolean;
  /** Those that are named, which go to every site. */
  readonly named: Environment;
  /** Whether the job starts from the account's login environment. */
  readonly login: boolean;
}

/** With `--export-file`, the submitter's environment is that file's. */
export function exportsOf(options: SbatchOptions, submitter: Environment): Exports {
  if ('export-file' in options) return { all: false, named: submitter, login: false };
  const text = valueOf(options, 'export') ?? 'ALL';
  const entries = text.match(/(?:"[^"]*"|'[^']*'|[^,])+/g) ?? [];
  const all = entries.some((entry) => /^all$/i.test(entry));
  const named = entries.flatMap((quoted): [string, string][] => {
    const entry = quoted.replace(/^(["'])(.*)\1$/s, '$2');
    const [, name = entry, value] = /^([^=]+)=(.*)/s.exec(entry) ?? [];
    if (value !== undefined) return [[name, value]];
    return Object.hasOwn(submitter, name) ? [[name, submitter[name]!]] : [];
  });
  return { all, named: Object.fromEntries(named), login: !all && !/^nil$/i.test(text) };
}
