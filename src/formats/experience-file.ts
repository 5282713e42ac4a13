/** What a policy has learnt, as a file that can be carried to another broker. */
import { createHash } from 'node:crypto';
import { z } from 'zod';
import { badInput, messageOf } from '../model/errors.ts';
import type { Json } from '../model/json.ts';
import { readFileAs } from './text.ts';

const FORMAT = 'gridlark-experience';
const VERSION = 1;
const REMEDY = 'make one with "gridlark experience export" or "gridlark experience train"';

export interface PolicyExperience {
  readonly policy: string;
  readonly state: Json;
}

const header = z.object({ format: z.literal(FORMAT), version: z.int() });
const body = z.object({ policy: z.string(), sha256: z.string(), state: z.json() });

export function formatExperience({ policy, state }: PolicyExperience): string {
  const sha256 = digestOf({ policy, state });
  return JSON.stringify({ format: FORMAT, version: VERSION, policy, sha256, state });
}

export function readExperience(path: string): PolicyExperience {
  return readFileAs(path, (text) => {
    const json = parseJson(text);
    const version = header.safeParse(json).data?.version;
    if (version === undefined) throw badInput(`this is not a file of experience; ${REMEDY}`);
    if (version !== VERSION)
      throw badInput(
        `the file has version ${version}, and this Gridlark reads ${VERSION}; upgrade Gridlark`,
      );
    const { data } = body.safeParse(json);
    if (!data || data.sha256 !== digestOf(data))
      throw badInput(`the file is damaged, or was edited; ${REMEDY}`);
    return { policy: data.policy, state: data.state };
  });
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw badInput(`this is not whole JSON (${messageOf(error).replace(/\s+/g, ' ')}); ${REMEDY}`);
  }
}

/** A hash of the state, which detects damage for any policy. Layout and key order do not affect it. */
function digestOf({ policy, state }: PolicyExperience): string {
  const sortKeys = (_key: string, value: unknown) =>
    value && typeof value === 'object' && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value;
  return createHash('sha256')
    .update(JSON.stringify([policy, state], sortKeys))
    .digest('hex');
}
