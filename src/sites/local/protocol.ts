/**
 * What the broker and a keeper say to each other, one JSON value a line. A keeper outlives its broker
 * and may meet a newer one, so `watch`, `stop` and the replies may only ever gain fields.
 */
import type { Duplex } from 'node:stream';
import split from 'split2';
import type { EndReport, Launch } from '../site.ts';

export interface Command extends Pick<
  Launch,
  'tag' | 'command' | 'directory' | 'environment' | 'limitMs' | 'stdoutPath' | 'stderrPath'
> {
  /** The time between TERM and KILL. */
  readonly graceMs: number;
}

export type Request =
  | { readonly type: 'start'; readonly command: Command }
  | { readonly type: 'watch' | 'stop'; readonly tag: string };

export type Reply =
  | { readonly type: 'running'; readonly tag: string }
  | { readonly type: 'ended'; readonly tag: string; readonly report: EndReport };

/** The descriptor on which a keeper hears from the broker that started it. */
export const PARENT_FD = 3;

export function send(socket: Duplex, message: Request | Reply): void {
  if (socket.writable) socket.write(`${JSON.stringify(message)}\n`);
}

export function receive(
  socket: Duplex,
  onMessage: ((request: Request) => void) | ((reply: Reply) => void),
): void {
  // A peer that dies is handled by 'close'. It may leave half a line, which is dropped.
  const ignore = () => undefined;
  socket.on('error', ignore).pipe(split(JSON.parse)).on('error', ignore).on('data', onMessage);
}
