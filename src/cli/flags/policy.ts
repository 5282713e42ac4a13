import { InvalidArgumentError, type Command } from 'commander';
import type { PolicyDefinition } from '../../policies/definition.ts';
import { createPolicy } from '../../create-policy.ts';
import { type PolicyOptions } from '../../policies/settings.ts';

import { atLeast } from './options.ts';
import { loadPolicy } from '../../wiring/policy-module.ts';

export interface PolicyFlags {
  readonly policy?: string;
  readonly seed?: number;
  readonly set?: Readonly<Record<string, string>>;
}

export interface PolicyChoice extends PolicyOptions {
  readonly policy: PolicyDefinition;
}

export function withPolicyFlags(command: Command): Command {
  return command
    .option(
      '--policy <name>',
      'one of "gridlark policies", or the path of your own module (default: auto)',
    )
    .option('--set <name=value>', 'a parameter of the policy; may be repeated', addSetting)
    .option('--seed <n>', "seeds the policy's random choices (default: 1)", atLeast(0));
}

/** Refuses a wrong name or setting now, before anything slow is done or anything is written. */
export async function choosePolicy({ policy, seed, set }: PolicyFlags): Promise<PolicyChoice> {
  const choice = { policy: await loadPolicy(policy), seed, settings: set };
  createPolicy(choice.policy, choice);
  return choice;
}

export function addSetting(
  text: string,
  earlier: Readonly<Record<string, string>> = {},
): Record<string, string> {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (name === undefined || value === undefined)
    throw new InvalidArgumentError('write it as name=value');
  return { ...earlier, [name]: value };
}
