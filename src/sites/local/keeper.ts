/**
 * The keeper: a small process, in a session of its own, that watches over a broker's local jobs.
 * It enforces limits and records exit codes whether or not the broker lives, and leaves once it has
 * neither a broker nor a job. Its working directory is the spool, and its argument is the name of the
 * socket where a later broker can find it.
 */
import { createServer, Socket } from 'node:net';
import { messageOf } from '../../model/errors.ts';
import type { EndReport } from '../site.ts';
import { ProcessGroup } from './process-group.ts';
import { PARENT_FD, receive, send, type Command, type Request } from './protocol.ts';
import { Spawner } from './spawner.ts';
import { Spool } from './spool.ts';

const name = process.argv[2]!;
const spool = new Spool('.');
const spawner = new Spawner();
const groups = new Map<string, ProcessGroup>();
const brokers = new Set<Socket>();

function serve(broker: Socket): void {
  brokers.add(broker.on('close', () => brokers.delete(broker)));
  receive(broker, (request: Request) => {
    if (request.type === 'start') start(request.command);
    else if (request.type === 'watch') describe(request.tag, broker);
    else groups.get(request.tag)?.stop({ how: 'stopped' });
  });
}

function start(command: Command): void {
  const { tag } = command;
  try {
    // A later broker may already have written this attempt off.
    if (groups.has(tag) || spool.claim(tag, name) !== name) return;
  } catch (error) {
    announce(tag, { how: 'lost', detail: `it could not be started: ${messageOf(error)}` });
    return;
  }
  const group = new ProcessGroup(command, spawner, (id) =>
    record(tag, () => spool.noteGroup(tag, id)),
  );
  groups.set(tag, group);
  void group.ended.then((report) => {
    record(tag, () => spool.writeReport(tag, report));
    groups.delete(tag);
    announce(tag, report);
  });
}

/** A full disk must not take the keeper, and so every job, down with it. */
function record(tag: string, write: () => void): void {
  try {
    write();
  } catch (error) {
    console.error(`cannot keep a record of ${tag}: ${messageOf(error)}`);
  }
}

function describe(tag: string, broker: Socket): void {
  send(
    broker,
    groups.has(tag)
      ? { type: 'running', tag }
      : { type: 'ended', tag, report: spool.readReport(tag) },
  );
}

function announce(tag: string, report: EndReport): void {
  for (const broker of brokers) send(broker, { type: 'ended', tag, report });
}

process.title = 'gridlark-keeper';
process.on('SIGTERM', () => {
  for (const group of groups.values())
    group.stop({ how: 'lost', detail: 'the machine was shutting down' });
  void Promise.all([...groups.values()].map((group) => group.ended)).then(() => process.exit());
});

// Jobs and brokers keep the process alive. The listener alone must not.
const server = createServer(serve).unref();
process.on('exit', () => server.close());
server.listen(`./${name}`, () => serve(new Socket({ fd: PARENT_FD })));
