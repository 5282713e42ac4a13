import { isMap, isNode, isScalar, visit, type Document } from 'yaml';
import { z } from 'zod';
import { badInput, GridlarkError, messageOf } from '../model/errors.ts';
import { parseInteger, parseNumber } from '../model/units.ts';
import { suggest } from '../model/words.ts';
import { requireCleanText } from './text.ts';
import { readDocument } from './yaml-document.ts';

/**
 * Parses YAML (and so JSON) and checks it against a schema. Every scalar reaches the schema as the
 * text that was written, so `run: true` is a command and `name: 1.10` keeps its zero.
 */
export function parseYaml<T>(text: string, schema: z.ZodType<T>): T {
  requireCleanText(text);
  const { document, lineAt } = readDocument(text);
  requireValues(document, lineAt);
  const result = schema.safeParse(plainData(document), { reportInput: true });
  if (result.success) return result.data;
  // A misspelt key also shows as a missing one, and is the better thing to report.
  const { issues } = result.error;
  const issue = issues.find(({ code }) => code === 'unrecognized_keys') ?? issues[0]!;
  const path = issue.code === 'unrecognized_keys' ? [...issue.path, issue.keys[0]!] : issue.path;
  const place = [lineAt(offsetOf(document, path)), z.core.toDotPath(issue.path)].filter(Boolean);
  throw badInput(`${place.join(': ')}: ${describe(issue)}`);
}

/** In `{ run: echo a, b }` YAML ends the command at the comma, and takes `b` for a key with no value. */
function requireValues(document: Document, lineAt: (offset: number) => string): void {
  visit(document, {
    Pair(_, { key, value }) {
      if (value !== null || !isScalar(key)) return;
      throw badInput(
        `${lineAt(key.range?.[0] ?? 0)}: "${String(key.value)}" has no value; within { } a comma ends a value, so put quotes round text that has one, and [ ] round a list`,
      );
    },
  });
}

function plainData(document: Document): unknown {
  try {
    return document.toJS({
      maxAliasCount: -1,
      // A key with nothing after it is a key left out.
      reviver: (key, value) =>
        value === null && key !== '' && !/^\d+$/.test(String(key)) ? undefined : value,
    });
  } catch (error) {
    throw badInput(`this is not valid YAML: ${messageOf(error)}`);
  }
}

/** Where the deepest part of the path that exists is written. */
function offsetOf(document: Document, path: readonly PropertyKey[]): number {
  for (let depth = path.length; depth > 0; depth--) {
    const parent: unknown = document.getIn(path.slice(0, depth - 1), true);
    const node: unknown = isMap(parent)
      ? parent.items.find(({ key }) => isScalar(key) && key.value === path[depth - 1])?.key
      : document.getIn(path.slice(0, depth), true);
    if (isNode(node) && node.range) return node.range[0];
  }
  return 0;
}

const SHAPES: Readonly<Record<string, string>> = {
  array: 'a list',
  object: 'keys and values',
  record: 'keys and values',
  string: 'a single value',
};

function describe(issue: z.core.$ZodIssue): string {
  if (issue.code !== 'invalid_type') return issue.message;
  return issue.input === undefined
    ? 'this is required'
    : `expected ${SHAPES[issue.expected] ?? issue.expected}`;
}

/** An object that refuses unknown keys, and says which key was probably meant. */
export function fields<Shape extends z.ZodRawShape>(shape: Shape) {
  return z.strictObject(shape, {
    error: (issue) => {
      const key = issue.code === 'unrecognized_keys' ? issue.keys[0] : undefined;
      return key && `unknown key "${key}"; ${suggest(key, Object.keys(shape))}`;
    },
  });
}

/** A scalar read by one of the model's parsers. */
export function parsed<T>(parse: (text: string) => T) {
  return z.string().transform((text, context) => {
    try {
      return parse(text.trim());
    } catch (error) {
      if (!(error instanceof GridlarkError)) throw error;
      context.addIssue({ code: 'custom', message: error.message });
      return z.NEVER;
    }
  });
}

export function positive(parse: (text: string) => number) {
  return parsed(parse).refine((value) => value > 0, 'must be more than 0');
}

export const count = parsed(parseInteger).refine((value) => value >= 0, 'must not be negative');

export const amount = parsed(parseNumber).refine((value) => value >= 0, 'must not be negative');

export const word = z.string().trim().min(1, 'must not be empty');

/** A list of words, or one word alone. */
export const words = z.preprocess(
  (value) => (typeof value === 'string' ? [value] : value),
  z.array(word),
);

/** As `words`, for names, which commas also separate. */
export const names = words.transform((list) =>
  list.flatMap((item) => item.split(',').map((name) => name.trim())).filter(Boolean),
);

/** Adds an issue for the first item whose name an earlier one has. */
export function uniqueNames(what: string, within: readonly PropertyKey[] = []) {
  return (items: readonly { readonly name?: string }[], context: z.RefinementCtx): void => {
    const seen = new Set<string>();
    for (const [index, { name }] of items.entries()) {
      if (name === undefined) continue;
      if (seen.has(name)) {
        context.addIssue({
          code: 'custom',
          path: [...within, index],
          message: `two ${what} are named "${name}"; rename one`,
        });
        return;
      }
      seen.add(name);
    }
  };
}
