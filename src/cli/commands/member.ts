import type { Command } from 'commander';
import { Client } from '../../api/client.ts';
import { plural } from '../../model/words.ts';
import { localTime } from '../output/describe.ts';
import { list, withExample } from '../flags/readers.ts';
import { complain, print, printJson } from '../output/print.ts';
import { printTable } from '../output/table.ts';

interface AddFlags {
  readonly group?: string[];
  readonly replace?: boolean;
  readonly json?: boolean;
}

export function define(command: Command): void {
  command.description('let other people use the running broker');
  const adding = command
    .command('add')
    .description('add a member, and print their token')
    .argument('<name>')
    .option('--group <a,b>', 'groups, which a site allows as "@name"', list)
    .option('--replace', 'give an existing member a new token and these groups')
    .option('--json', 'print JSON')
    .action(add);
  const listing = command
    .command('list')
    .description('list the members, and the sites open to each')
    .option('--json', 'print JSON')
    .action(show);
  const removing = command
    .command('remove')
    .description("revoke a member's token, and cancel their unfinished jobs")
    .argument('<name>')
    .action(remove);
  withExample(adding, 'member add ada --group physics');
  withExample(listing, 'member list');
  withExample(removing, 'member remove ada');
  withExample(command, 'member add ada --group physics');
}

async function add(name: string, { group: groups, replace, json }: AddFlags): Promise<void> {
  const member = await new Client().addMember({ name, groups, replace });
  if (json) printJson(member);
  else print(member.token);
  const access =
    member.sites.length > 0
      ? `${name} may run any command as your account at ${member.sites.join(', ')}`
      : `no site is open to ${name} until its "allow" list in the grid file names them`;
  complain(`this is ${name}'s GRIDLARK_TOKEN, and it is not shown again; ${access}`);
}

async function show({ json }: { json?: boolean }): Promise<void> {
  const members = await new Client().members();
  if (json) {
    printJson(members);
    return;
  }
  printTable([
    ['NAME', 'GROUPS', 'SITES', 'ADDED'],
    ...members.map(({ name, groups, sites, addedAt }) => [
      name,
      groups.join(',') || null,
      sites.join(',') || null,
      localTime(addedAt),
    ]),
  ]);
}

async function remove(name: string): Promise<void> {
  const cancelled = await new Client().removeMember(name);
  print(
    `Removed ${name}${cancelled.length > 0 ? `, and cancelled ${plural(cancelled.length, 'job')}` : ''}`,
  );
}
