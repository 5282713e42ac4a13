/**
 * The keeper: a small process, in a session of its own, that supervises a broker's local jobs.
 * It enforces limits and records exit codes whether or not the broker lives, and exits once it has
 * no broker, no job, and no result that it has yet to record. Its working directory is the spool, and
 * its argument is the name of the socket where a later broker can find it.
 */
import { Socket } from 'node:net';
import { messageOf } from '../../model/errors.ts';
import { seatOf } from '../series.ts';
import { UNSTARTED } from '../site.ts';
import { KeeperSocket } from './keeper-socket.ts';
import { CHECK_SPOOL_MS, PARENT_FD, receive, send } from './protocol.ts';
import type { Command, Reply, Request, SeriesStatus } from './protocol.ts';
import { SeriesRun } from './series-run.ts';
import { Spawner } from './spawner.ts';
import { Spool } from './spool.ts';

const name = process.argv[2]!;
const spool = new Spool('.');
const socket = new KeeperSocket(name, serve);
const spawner = new Spawner();
/** By the leader's tag. */
const running = new Map<string, SeriesRun>();
/** By the leader's tag: each status that could not be written, and that no broker is known to have stored. */
const held = new Map<string, SeriesStatus>();
const brokers = new Set<Socket>();
/** The spool was deleted, and the claims have yet to be made again in the new one. */
let claimsMissing = false;
/** Set once it is shutting down: the series that it was asked to start since, to be reported as unstarted. */
let declined: { tag: string; status: SeriesStatus }[] | undefined;

function serve(broker: Socket): void {
  brokers.add(broker.on('close', () => brokers.delete(broker)));
  receive(broker, (request: Request) => {
    if (request.type === 'start') return start([request.command, ...(request.followers ?? [])]);
    const { leader, place } = seatOf(request.tag);
    if (request.type === 'watch') describe(leader, broker);
    else if (request.type === 'forget') forget(leader);
    else running.get(leader)?.stop(place, { how: 'stopped' });
  });
}

function start(commands: readonly Command[]): void {
  const { tag } = commands[0]!;
  const unstarted = commands.map(() => UNSTARTED);
  if (declined) return void declined.push({ tag, status: unstarted });
  try {
    restoreClaims();
    // A later broker may already have written this attempt off.
    if (running.has(tag) || spool.claim(tag, name) !== name) return;
  } catch (error) {
    const detail = `cannot write in ${socket.directory}: ${messageOf(error)}`;
    return announce(tag, unstarted.with(0, { how: 'site-fault', detail }));
  }
  const series = new SeriesRun(commands, spawner, {
    onGroup: (id) => failureOf(() => spool.noteGroup(tag, id)),
    onStatus(status) {
      const failure = record(tag, status);
      if (failure) console.error(`holding the result of ${tag} in memory: ${failure}`);
      announce(tag, status);
    },
  });
  running.set(tag, series);
  void series.ended.then(() => running.delete(tag));
}

/** Runs a write, and returns its error's message. A full disk must not crash the keeper. */
function failureOf(write: () => void): string | undefined {
  try {
    write();
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

/** Writes a status to the spool, or else holds it in memory and returns why. */
function record(tag: string, status: SeriesStatus): string | undefined {
  held.set(tag, status);
  const failure = failureOf(() => {
    restoreClaims();
    spool.writeReports(tag, status);
    held.delete(tag);
  });
  if (failure) checks.ref();
  return failure;
}

/** Claims its jobs again if the spool was deleted or emptied. Otherwise a later broker would run them again. */
function restoreClaims(): void {
  if (!socket.reachable) {
    // A broker reports a missing spool to its user. With no broker, a result must not wait for one.
    socket.returnToSpool({ create: brokers.size === 0 && held.size > 0 });
    claimsMissing = true;
  }
  if (!claimsMissing) return;
  spool.noteAge();
  for (const tag of held.keys()) spool.claim(tag, name);
  for (const [tag, series] of running) {
    if (spool.claim(tag, name) !== name) series.stopAll({ how: 'lost' });
    else if (series.status) held.set(tag, held.get(tag) ?? series.status);
  }
  claimsMissing = false;
}

function checkSpool(): void {
  failureOf(restoreClaims);
  for (const [tag, status] of [...held]) if (record(tag, status)) break;
  // The broker's records went with its home, so nobody will ask for these results.
  if (held.size === 0 || socket.homeIsGone) checks.unref();
  else checks.ref();
}

/** Drops a held status, and its records, which may have been written since the broker removed them. */
function forget(leader: string): void {
  held.delete(leader);
  failureOf(() => spool.forget(leader));
}

/** Sends a series' status to a broker. If it has none yet, every broker gets it shortly. */
function describe(leader: string, broker: Socket): void {
  const series = running.get(leader);
  const status = series ? series.status : (held.get(leader) ?? spool.readReports(leader));
  if (status) send(broker, replyOf(leader, status));
}

function announce(tag: string, status: SeriesStatus): void {
  for (const broker of brokers) send(broker, replyOf(tag, status));
}

function replyOf(tag: string, status: SeriesStatus): Reply {
  const about = { tag, held: held.has(tag) || undefined };
  if (status.length !== 1) return { type: 'series', ...about, standing: status };
  const [report] = status;
  return report ? { type: 'ended', ...about, report } : { type: 'running', tag };
}

async function shutDown(): Promise<void> {
  declined ??= [];
  const all = [...running.values()];
  for (const series of all)
    series.stopAll({ how: 'lost', detail: 'the machine was shutting down' });
  await Promise.all(all.map(({ ended }) => ended));
  for (const { tag, status } of declined) announce(tag, status);
  checkSpool();
  process.exit();
}

process.title = 'gridlark-keeper';
process.on('SIGTERM', () => void shutDown());
process.on('exit', () => socket.close());
// Its log is on the same disk as the spool.
process.stderr.on('error', () => undefined);

const checks = setInterval(checkSpool, CHECK_SPOOL_MS).unref();
socket.listen().then(
  () => {
    if (spool.takePermit(name)) serve(new Socket({ fd: PARENT_FD }));
  },
  (error: unknown) => console.error(`Error: ${messageOf(error)}`),
);
