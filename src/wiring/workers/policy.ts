/** The thread where a live policy's slow work is done, so that the broker keeps answering. */
import type { Json } from '../../model/json.ts';
import { createPolicy } from '../../create-policy.ts';
import { choosePolicy, type PolicyFlags } from '../policy-choice.ts';

export interface PolicyTask {
  readonly flags: PolicyFlags;
  readonly input: Json;
}

export default async function work({ flags, input }: PolicyTask): Promise<Json> {
  const choice = await choosePolicy(flags);
  return createPolicy(choice.policy, choice).work?.(input) ?? null;
}
