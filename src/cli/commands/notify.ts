import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { Command } from 'commander';
import { badInput, messageOf } from '../../model/errors.ts';
import { sendNotice } from '../../wiring/send-notice.ts';
import { EXIT } from '../exit.ts';
import { brokersGrid, withBrokersGridFlag, type GridFlags } from '../flags/live-grid.ts';
import { withExample } from '../flags/readers.ts';
import { complain, print, printable } from '../output/print.ts';

export function define(command: Command): void {
  command.description('send a test notice to each receiver in the grid file');
  withBrokersGridFlag(command).action(run);
  withExample(command, 'notify --grid grid.yaml');
}

async function run(flags: GridFlags): Promise<void> {
  const { notify: receivers = [] } = brokersGrid(flags);
  if (receivers.length === 0)
    throw badInput('there is no receiver; pass a --grid file that has a "notify" list');
  const notice = {
    id: randomUUID(),
    at: new Date().toISOString(),
    event: 'test',
    text: `This is a test notice from Gridlark on ${hostname()}.`,
  } as const;
  await Promise.all(
    receivers.map(async (receiver) => {
      try {
        await sendNotice(receiver, notice);
        print(printable(`Sent to ${receiver.label}.`));
      } catch (error) {
        complain(`${receiver.label} did not take the notice (${messageOf(error)})`);
        process.exitCode = EXIT.failed;
      }
    }),
  );
}
