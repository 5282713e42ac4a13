/**
 * The keeper: a small process, in a session of its own, that watches over a broker's local jobs.
 * It enforces limits and records exit codes whether or not the broker lives, and leaves once it has
 * neither a broker nor a job. Its working directory is the spool, and its argument is the name of the
 * socket where a later broker can find it.
 */
import { createServer, Socket } from 'node:net';
import { messageOf } from '../../model/errors.ts';
import { seatOf } from '../series.ts';
import { PARENT_FD, receive, send } from './protocol.ts';
import type { Command, Reply, Request, Standing } from './protocol.ts';
import { SeriesRun } from './series-run.ts';
import { Spawner } from './spawner.ts';
import { Spool } from './spool.ts';

const name = process.argv[2]!;
const spool = new Spool('.');
const spawner = new Spawner();
/** By the leader's tag. */
const running = new Map<string, SeriesRun>();
const brokers = new Set<Socket>();
/** Once it is shutting down: what it has been asked to start, and will hand back as it leaves. */
let declined: (readonly Command[])[] | undefined;

function serve(broker: Socket): void {
  brokers.add(broker.on('close', () => brokers.delete(broker)));
  receive(broker, (request: Request) => {
    if (request.type === 'start') return start([request.command, ...(request.followers ?? [])]);
    const { leader, place } = seatOf(request.tag);
    if (request.type === 'watch') describe(leader, broker);
    else running.get(leader)?.stop(place, { how: 'stopped' });
  });
}

function start(commands: readonly Command[]): void {
  if (declined) return void declined.push(commands);
  const { tag } = commands[0]!;
  try {
    // A later broker may already have written this attempt off.
    if (running.has(tag) || spool.claim(tag, name) !== name) return;
  } catch (error) {
    const detail = `it could not be started: ${messageOf(error)}`;
    return announce(
      tag,
      commands.map((_, place) => (place === 0 ? { how: 'lost', detail } : { how: 'unstarted' })),
    );
  }
  const series = new SeriesRun(commands, spawner, {
    onGroup: (id) => record(tag, () => spool.noteGroup(tag, id)),
    onNews(standing) {
      record(tag, () => spool.writeReports(tag, standing));
      announce(tag, standing);
    },
  });
  running.set(tag, series);
  void series.ended.then(() => running.delete(tag));
}

/** A full disk must not take the keeper, and so every job, down with it. */
function record(tag: string, write: () => void): void {
  try {
    write();
  } catch (error) {
    console.error(`cannot keep a record of ${tag}: ${messageOf(error)}`);
  }
}

/** A series that has no news yet is about to, and then every broker hears it. */
function describe(leader: string, broker: Socket): void {
  const series = running.get(leader);
  const standing = series ? series.standing : spool.readReports(leader);
  if (standing) send(broker, replyOf(leader, standing));
}

function announce(tag: string, standing: Standing): void {
  for (const broker of brokers) send(broker, replyOf(tag, standing));
}

function replyOf(tag: string, standing: Standing): Reply {
  if (standing.length !== 1) return { type: 'series', tag, standing };
  const [report] = standing;
  return report ? { type: 'ended', tag, report } : { type: 'running', tag };
}

async function shutDown(): Promise<void> {
  declined ??= [];
  const all = [...running.values()];
  for (const series of all)
    series.stopAll({ how: 'lost', detail: 'the machine was shutting down' });
  await Promise.all(all.map(({ ended }) => ended));
  for (const commands of declined)
    announce(
      commands[0]!.tag,
      commands.map(() => ({ how: 'unstarted' })),
    );
  process.exit();
}

process.title = 'gridlark-keeper';
process.on('SIGTERM', () => void shutDown());

// Jobs and brokers keep the process alive. The listener alone must not.
const server = createServer(serve).unref();
process.on('exit', () => server.close());
server.listen(`./${name}`, () => serve(new Socket({ fd: PARENT_FD })));
