/**
 * What the broker and a keeper say to each other, one JSON value a line. A keeper outlives its broker
 * and may be contacted by a newer one, so `watch`, `stop` and the replies may only ever gain fields.
 */
import type { Duplex } from 'node:stream';
import split from 'split2';
import type { EndReport, Launch } from '../site.ts';
import type { Supervision } from '../supervisor/program.ts';
import { endReportOf } from './end-report.ts';

export interface Command
  extends
    Supervision,
    Pick<
      Launch,
      'tag' | 'command' | 'directory' | 'environment' | 'umask' | 'stdoutPath' | 'stderrPath'
    > {
  /** A directory that the command may make, and that is removed after it. */
  readonly scratchDirectory?: string;
  /**
   * The program is a shell that runs the site's setup first. It is given one more argument, the number
   * of a descriptor, and writes to that just before the job's own command. An exit code could not tell the two apart.
   */
  readonly hasSetup?: boolean;
}

/** The end of each command of a series, in order. Null stands for the one that is running. */
export type SeriesStatus = readonly (EndReport | null)[];

export type Request =
  | { readonly type: 'start'; readonly command: Command; readonly followers?: readonly Command[] }
  /** `forget` is only for a status that was `held`. A keeper of version 0.1.0 holds none. */
  | { readonly type: 'watch' | 'stop' | 'forget'; readonly tag: string };

export type Reply = {
  /** For a series with followers, its leader's. */
  readonly tag: string;
  /** The status could not be written, so the keeper stays until it can be, or until `forget`. */
  readonly held?: boolean;
} & (
  | { readonly type: 'running' }
  | { readonly type: 'ended'; readonly report: EndReport }
  | { readonly type: 'series'; readonly standing: SeriesStatus }
);

/** How often a keeper tries again to write what it holds, and checks whether its spool was deleted. */
export const CHECK_SPOOL_MS = 500;

/** The descriptor on which a keeper is connected to the broker that started it. */
export const PARENT_FD = 3;

export function send(socket: Duplex, message: Request | Reply): void {
  if (socket.writable) socket.write(`${JSON.stringify(message)}\n`);
}

export function receive(
  socket: Duplex,
  onMessage: ((request: Request) => void) | ((reply: Reply) => void),
): void {
  // The death of the other end is handled by 'close'.
  const ignore = () => undefined;
  socket.on('error', ignore).pipe(split(messageIn)).on('error', ignore).on('data', onMessage);
}

/** Parses a line. One that is no message, such as half a line from a process that died, is dropped. */
function messageIn(line: string): Request | Reply | undefined {
  try {
    const message = JSON.parse(line) as Request | Reply;
    if (message.type === 'ended') return { ...message, report: endReportOf(message.report) };
    if (message.type !== 'series') return message;
    const standing = message.standing.map((end) => (end === null ? null : endReportOf(end)));
    return { ...message, standing };
  } catch {
    return undefined;
  }
}
