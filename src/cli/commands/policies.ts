import type { Command } from 'commander';
import type { PolicyDefinition } from '../../policies/definition.ts';
import { POLICIES } from '../../policies/registry.ts';
import { withExample } from '../flags/readers.ts';
import { print, printJson } from '../output/print.ts';
import { loadPolicy } from '../../wiring/policy-choice.ts';
import { printTable } from '../output/table.ts';

export function define(command: Command): void {
  command
    .description('list the policies, or the parameters of one')
    .argument('[policy]', 'a name, or the path of a module')
    .option('--json', 'print JSON')
    .action(run);
  withExample(command, 'policies', 'policies cuckoo');
}

async function run(name: string | undefined, { json }: { json?: boolean }): Promise<void> {
  if (name === undefined) {
    if (json) printJson(POLICIES.map(describe));
    else printTable(POLICIES.map((policy) => [policy.name, policy.description]));
    return;
  }
  const policy = describe(await loadPolicy(name));
  if (json) {
    printJson(policy);
  } else if (policy.parameters.length === 0) {
    print(`${policy.description}\n\nIt has no parameters.`);
  } else {
    print(`${policy.description}\n`);
    printTable([
      ['PARAMETER', 'DEFAULT', 'MEANING'],
      ...policy.parameters.map((of) => [of.name, of.default, of.description]),
    ]);
  }
}

function describe({ name, description, parameters = {} }: PolicyDefinition) {
  return {
    name,
    description,
    parameters: Object.entries(parameters).map(([key, of]) => ({
      name: key,
      default: of.default,
      description: of.description,
    })),
  };
}
