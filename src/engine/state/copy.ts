/** Copies an engine's state and its policy, so that they can be run ahead. */
import type { Resources } from '../../model/resources.ts';
import type { Copied, Job, Policy, Pool } from '../policy.ts';
import { Entry, type ActiveReservation, type ActiveRun } from './entry.ts';
import type { PoolState } from './pool.ts';
import { CheckedRound } from './round.ts';
import { orderOf, State } from './state.ts';

/** @param jobs in order of arrival. */
export function copyState(original: State, jobs: Iterable<Entry>, originalPolicy: Policy) {
  // The queue is filled only once the policy has been copied.
  const state = new State(original.grid, (a, b) => order(a, b), original.overheads, original);
  state.nowMs = original.nowMs;
  for (const pool of state.pools) pool.copyFrom(original.pools[pool.index]!);
  const poolOf = ({ index }: Pool) => state.pools[index]!;
  const copies = copyJobs(jobs, poolOf);
  for (const job of copies.values()) state.register(job);
  state.sequence = original.sequence;

  const view = new CheckedRound(state, originalPolicy.prefersCheaper ?? false);
  const copied: Copied = { view, jobs: copies, poolOf };
  const policy = originalPolicy.copyForForecast?.(copied);
  if (!policy) return undefined;
  const order: (a: Job, b: Job) => number = orderOf(policy);
  copyPhases(original, state, copies);
  copyReservations(state, copies);
  state.readied = original.readied.flatMap((job) => copies.get(job) ?? []);
  return { state, policy, copies };
}

function copyJobs(jobs: Iterable<Entry>, poolOf: (pool: Pool) => PoolState): Map<Entry, Entry> {
  // Jobs with the same pools share one list, in the copy too.
  const lists = new Map<readonly Pool[], readonly PoolState[]>();
  const listOf = (pools: readonly Pool[]) => {
    if (!lists.has(pools)) lists.set(pools, pools.map(poolOf));
    return lists.get(pools)!;
  };
  const copies = new Map<Entry, Entry>();
  for (const job of jobs) {
    const copy = new Entry(job, job.sequence, job.request);
    copy.dueMs = job.dueMs;
    copy.promise = job.promise;
    copy.eligible = listOf(job.eligible);
    copy.pools = listOf(job.pools);
    copy.avoided = listOf(job.avoided);
    copy.withdrawnFrom = listOf(job.withdrawnFrom);
    copies.set(job, copy);
  }
  return copies;
}

function copyPhases(original: State, state: State, copies: ReadonlyMap<Entry, Entry>): void {
  const held: [Entry, Entry][] = [];
  const assigned: [Entry, Entry][] = [];
  for (const [job, copy] of copies) {
    // The followers in a series are queued: they would start one after another in any case.
    if (job.phase === 'held' && !job.leader) {
      held.push([job, copy]);
      continue;
    }
    state.dependencies.addActive(copy);
    if (job.run) {
      copy.phase = 'running';
      copy.run = {
        ...job.run,
        job: copy,
        pool: state.pools[job.run.pool.index]!,
        held: heldByCopy(job.run, copy),
      };
      if (!copy.run.released) state.attach(copy.run);
    } else if (job.assignment) assigned.push([job, copy]);
    else state.enqueue(copy);
  }
  for (const [{ assignment }, copy] of assigned.sort(([a], [b]) => a.turn - b.turn))
    state.assign(copy, state.pools[assignment!.pool.index]!, assignment!.options);
  for (const pool of state.pools) pool.copyBacklogFrom(original.pools[pool.index]!);
  for (const [job, copy] of held)
    if (state.dependencies.add(copy, original.dependencies.awaitedIds(job))) state.enqueue(copy);
}

function heldByCopy({ job, held }: ActiveRun | ActiveReservation, copy: Entry): Resources {
  return held === job ? copy : held;
}

function copyReservations(state: State, copies: ReadonlyMap<Entry, Entry>): void {
  const reservations = [...copies].flatMap(([{ reservation }, job]) =>
    reservation
      ? {
          ...reservation,
          job,
          pool: state.pools[reservation.pool.index]!,
          held: heldByCopy(reservation, job),
        }
      : [],
  );
  // In order of start, so that a job's dependencies come before it.
  for (const reservation of reservations.sort((a, b) => a.startMs - b.startMs))
    state.ledger.restore(reservation, state.nowMs);
  for (const job of copies.values()) if (!job.run) state.noteIfUnbacked(job);
}
