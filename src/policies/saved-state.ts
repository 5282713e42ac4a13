/** Checks a policy's saved state, which may come from a user's file or from a later release. */
import { z } from 'zod';
import { badInput } from '../model/errors.ts';
import type { Json } from '../model/json.ts';

export const share = z.number().min(0).max(1);
export const count = z.number().min(0);

const versioned = z.object({ version: z.int() });

/** Makes the reader of a policy's state. A state that has no version counts as version 1. */
export function stateReader<State>(policy: string, schema: z.ZodType<State>, version = 1) {
  return (saved: Json): State => {
    const found = versioned.safeParse(saved).data?.version ?? 1;
    if (found > version) {
      throw badInput(
        `the experience of ${policy} has version ${found}, and this Gridlark reads version ${version}; upgrade Gridlark`,
      );
    }
    const result = schema.safeParse(saved);
    if (result.success) return result.data;
    const { path, message } = result.error.issues[0]!;
    throw badInput(
      `this is not experience that ${policy} can use (${[path.join('.'), message].filter(Boolean).join(': ')}); export or train it again`,
    );
  };
}
