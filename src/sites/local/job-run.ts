import { appendFileSync, existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { constants } from 'node:os';
import { systemCode } from '../../model/errors.ts';
import { SLOW_SETUP, type EndReport } from '../site.ts';
import { lastLines } from './last-lines.ts';
import { killOrphans } from './process-group.ts';
import type { Command } from './protocol.ts';
import { LogError, type Exit, type Execution } from './execution.ts';

/** The errors of a machine that has run out of processes, memory or descriptors. */
const SHORTAGES = ['EAGAIN', 'ENOMEM', 'EMFILE', 'ENFILE'];

/** Why a job was ended, as its report will say. */
export type StopCause = Pick<EndReport, 'how' | 'detail'>;

const PARENT_KILLED: StopCause = {
  how: 'lost',
  detail: 'the process that watched the job was killed',
};

/** An exit as a shell reports it, with signals counted from 128. */
function describe(exit: Exit): Pick<EndReport, 'exitCode' | 'detail'> {
  if ('code' in exit) return { exitCode: exit.code };
  const [name = `signal ${exit.signal}`] =
    Object.entries(constants.signals).find(([, number]) => number === exit.signal) ?? [];
  return { exitCode: 128 + exit.signal, detail: `killed by ${name}` };
}

/** One command and everything it forks, from launch until none of it is left. */
export class JobRun {
  /** Never rejects. */
  readonly ended: Promise<EndReport>;
  private readonly command: Command;
  private readonly startedMs = Date.now();
  private cause: StopCause | undefined;

  constructor(private readonly execution: Execution) {
    this.command = execution.command;
    this.ended = this.run().then(async (report) => {
      const { scratchDirectory } = this.command;
      if (scratchDirectory)
        await rm(scratchDirectory, { recursive: true, force: true }).catch(() => undefined);
      return { startedMs: this.startedMs, endedMs: Date.now(), ...report };
    });
  }

  stop(cause: StopCause): void {
    this.cause ??= cause;
    void this.execution.group.then(() => this.execution.stop());
  }

  private async run(): Promise<EndReport> {
    const { execution } = this;
    const id = await execution.group;
    const begunMs = Date.now();
    const exit = await execution.result;
    if (exit === 'unstarted') return { how: exit };
    if (exit instanceof Error) return this.failedToLaunch(exit);
    if (exit === 'lost') {
      // The launcher's guard has done this, unless it was killed too or is no subreaper.
      killOrphans({ id: id!, startedMs: begunMs });
      return this.cause ?? PARENT_KILLED;
    }
    const { cause, inSetup, usage } = execution.ending;
    if (inSetup && !cause) return this.failedSetup(exit);
    if (inSetup && cause === 'limit') return SLOW_SETUP;
    const imposed = {
      limit: { how: 'limit' },
      stopped: this.cause,
      signal: PARENT_KILLED,
    } as const;
    return { how: 'exited', ...describe(exit), ...(cause && imposed[cause]), usage };
  }

  private failedSetup(exit: Exit): EndReport {
    const { exitCode, detail: status = `exit code ${String(exitCode)}` } = describe(exit);
    const said = lastLines(this.command.stderrPath)
      .at(-1)
      ?.replace(/^the site's setup: /, '');
    const detail = `the site's setup failed (${status})${said ? `: ${said}` : ''}`;
    return { how: 'site-fault', detail };
  }

  /** Unless the machine is at fault, reports as a shell would: 127 for a command that is not found, 126 for one that cannot run. */
  private failedToLaunch(error: Error): EndReport {
    const { command, directory, stderrPath, hasSetup } = this.command;
    const program = command[0] ?? '';
    const code = systemCode(error) ?? '';
    if (error instanceof LogError) return { how: 'site-fault', detail: error.message };
    if (SHORTAGES.includes(code))
      return { how: 'site-fault', detail: `cannot start a process: ${error.message}` };
    if (hasSetup && code === 'ENOENT' && existsSync(directory))
      return { how: 'site-fault', detail: "the site's setup needs bash, which was not found" };
    const hasDirectory = existsSync(directory);
    const [exitCode, detail] = !hasDirectory
      ? [126, `the directory ${directory} does not exist`]
      : code === 'ENOENT'
        ? [127, `command not found: ${program}`]
        : code === 'EACCES'
          ? [126, `permission denied: ${program}; is it executable?`]
          : [126, `cannot run ${program}: ${error.message}`];
    try {
      appendFileSync(stderrPath, `gridlark: ${detail}\n`);
    } catch {
      // The report has the same message.
    }
    return { how: hasDirectory ? 'exited' : 'refused', exitCode, detail };
  }
}
