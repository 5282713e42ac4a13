/** Reads requests' JSON. To parse and validate a large body takes seconds, so another thread does that. */
import { isUtf8 } from 'node:buffer';
import type { FastifyInstance } from 'fastify';
import { validatorCompiler } from 'fastify-type-provider-zod';
import { z } from 'zod';
import * as partner from '../../api/partner.ts';
import * as schemas from '../../api/schemas.ts';
import { badInput, messageOf } from '../../model/errors.ts';
import { MEBIBYTE } from '../../model/units.ts';
import type { BrokerParts } from '../broker.ts';
import { chunksOf, type Sliced } from '../slices.ts';

const LARGE_BYTES = MEBIBYTE;
const MOST_PROBLEMS = 5;
const NOT_UTF8 = 'the body is not UTF-8';

/** The schemas of request bodies, by a name that can be sent to the other thread. */
const SCHEMAS = new Map(
  Object.entries<unknown>({ ...schemas, ...partner }).filter(
    (entry): entry is [string, z.ZodType] => entry[1] instanceof z.ZodType,
  ),
);

export interface BodyTask {
  readonly bytes: Uint8Array;
  readonly schema: string;
}

/** A valid body as pieces of JSON that are each quick to parse: its lists in chunks, and all the rest. */
export type SplitBody =
  | { readonly rest: string; readonly lists: Readonly<Record<string, readonly string[]>> }
  | { readonly problem: string };

class Validated {
  constructor(readonly body: object) {}
}

export function addBodyReader(server: FastifyInstance, { splitBody, slicer }: BrokerParts): void {
  const parseSmall = server.getDefaultJsonParser('error', 'error');
  server.addContentTypeParser<Buffer>(
    'application/json',
    { parseAs: 'buffer' },
    (request, bytes, done) => {
      const schema =
        bytes.length < LARGE_BYTES ? undefined : nameOf(request.routeOptions.schema?.body);
      if (schema !== undefined) {
        splitBody({ bytes, schema })
          .then((split) => slicer.run(joined(split)))
          .then((body) => done(null, new Validated(body)), done);
      } else if (isUtf8(bytes)) void parseSmall(request, bytes.toString(), done);
      else done(badInput(NOT_UTF8));
    },
  );
  server.setValidatorCompiler<z.ZodType>((route) => {
    const validate = validatorCompiler(route);
    return (data: unknown) => (data instanceof Validated ? { value: data.body } : validate(data));
  });
}

export function splitBody({ bytes, schema }: BodyTask): SplitBody {
  if (!isUtf8(bytes)) return { problem: NOT_UTF8 };
  let value: unknown;
  try {
    value = JSON.parse(new TextDecoder().decode(bytes));
  } catch (error) {
    return { problem: `the body is not JSON: ${messageOf(error)}` };
  }
  const { data, error } = SCHEMAS.get(schema)!.safeParse(value);
  if (error)
    return {
      problem: describeProblems(error.issues.map(({ path, message }) => [path.join('/'), message])),
    };
  const fields = Object.entries(data as Record<string, unknown>);
  const lists = fields.filter((field): field is [string, unknown[]] => Array.isArray(field[1]));
  return {
    rest: JSON.stringify(Object.fromEntries(fields.filter(([, field]) => !Array.isArray(field)))),
    lists: Object.fromEntries(
      lists.map(([name, items]) => [
        name,
        [...chunksOf(items)].map((chunk) => JSON.stringify(chunk)),
      ]),
    ),
  };
}

export function describeProblems(
  problems: readonly (readonly [place: string, problem?: string])[],
): string {
  const described = problems
    .slice(0, MOST_PROBLEMS)
    .map((parts) => parts.filter(Boolean).join(': '));
  return described.join('; ');
}

function nameOf(schema: unknown): string | undefined {
  return [...SCHEMAS].find(([, each]) => each === schema)?.[0];
}

function* joined(split: SplitBody): Sliced<object> {
  if ('problem' in split) throw badInput(split.problem);
  const body = JSON.parse(split.rest) as Record<string, unknown>;
  for (const [name, chunks] of Object.entries(split.lists)) {
    const items: unknown[] = (body[name] = []);
    for (const chunk of chunks) {
      items.push(...(JSON.parse(chunk) as unknown[]));
      yield 0;
    }
  }
  return body;
}
