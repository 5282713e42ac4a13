import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Command } from 'commander';
import manifest from '../../../package.json' with { type: 'json' };
import { messageOf } from '../../model/errors.ts';
import type { Subject } from '../../report/subject.ts';
import { commandLine } from './describe.ts';
import { EXIT } from '../exit.ts';
import { complain, print, printable } from './print.ts';

export interface ReportFlags {
  readonly report: boolean;
  readonly out?: string;
  readonly json?: boolean;
}

/**
 * Draws `report.html`, writes it and says where. It never throws, so that a failure costs no other
 * result. The drawing goes on while the caller does synchronous work, and its line is printed after.
 */
export type WriteReport = (subject: () => Subject) => Promise<void>;

export function withReportFlag(command: Command): Command {
  return command.option('--no-report', 'do not write report.html');
}

/** Starts to load the report's code, so call it before slow work. It gives nothing if no report is wanted. */
export async function prepareReport({
  report,
  out,
  json,
}: ReportFlags): Promise<WriteReport | undefined> {
  if (!report || out === undefined) return undefined;
  const { startDrawing } = await import('../../report/thread.ts');
  const command = commandLine(['gridlark', ...process.argv.slice(2)]);
  const draw = startDrawing({ command, version: manifest.version });
  const path = join(out, 'report.html');
  return async (subject) => {
    try {
      writeFileSync(path, await draw(subject()));
      const where = `The report is ${printable(path)}`;
      if (json) process.stderr.write(`${where}\n`);
      else print(`\n${where}`);
    } catch (error) {
      complain(`cannot write ${path} (${messageOf(error)}); the other results are complete`);
      process.exitCode = EXIT.failed;
    }
  };
}
