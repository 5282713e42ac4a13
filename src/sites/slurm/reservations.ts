/** Reads `scontrol show reservation`, and finds when it leaves a pool with no nodes. */
import type { Downtime } from '../../model/conditions.ts';
import { SECOND_MS } from '../../model/units.ts';
import type { Poll } from '../shell/poll.ts';
import type { SiteClock } from '../shell/site-clock.ts';
import { readFields, type Fields } from './fields.ts';
import { expandHosts, type Node } from './nodes.ts';

export interface Reservation extends Downtime {
  readonly has: (node: Node) => boolean;
}

/** Who submits our jobs, by the fields of a reservation. */
type Submitter = Readonly<Record<'Users' | 'Groups' | 'Accounts', readonly string[]>>;

/** Those that keep whole nodes from a job that names no reservation. */
export function readReservations(
  { lines }: Pick<Poll, 'lines'>,
  clock: SiteClock,
  account: string | undefined,
): Reservation[] {
  const groups = lines('groups')[0]?.split(' ') ?? [];
  const us = { Users: lines('login'), Groups: groups, Accounts: account ? [account] : [] };
  return lines('reservation').flatMap((line) => {
    const fields = readFields(line);
    const flags = fields.get('Flags')?.split(',') ?? [];
    const timeOf = (field: string) => clock.ours(Number(fields.get(field)) * SECOND_MS);
    const [startMs, endMs] = [timeOf('StartTime'), timeOf('EndTime')];
    if (startMs === undefined || endMs === undefined) return [];
    // A floating one never begins, and Slurm puts a job in a magnetic one unasked.
    const isPassed =
      flags.includes('TIME_FLOAT') || (flags.includes('MAGNETIC') && admits(fields, us));
    if (isPassed || fields.has('CoreIDs')) return [];
    const names = new Set(expandHosts(fields.get('Nodes')));
    const has = ({ name }: Node) => flags.includes('ALL_NODES') || names.has(name);
    return { name: fields.get('ReservationName') ?? '', startMs, endMs, has };
  });
}

/** Each list that is set must admit us. One whose names begin with `-` admits all others. */
function admits(fields: Fields, us: Submitter): boolean {
  return Object.entries(us).every(([field, ours]) => {
    const list = fields.get(field)?.replace('(null)', '');
    if (!list) return true;
    const isListed = list.split(',').some((name) => ours.includes(name.replace(/^-/, '')));
    return isListed !== list.startsWith('-');
  });
}

/** When reservations, alone or together, take all of these nodes that work. In order of time. */
export function downtimesOf(nodes: readonly Node[], all: readonly Reservation[]): Downtime[] {
  const working = nodes.filter(({ up, reserved }) => up || reserved);
  const needed = working.length > 0 ? working : nodes;
  const own = all.filter(({ has }) => needed.some(has));
  const edges = [...new Set(own.flatMap(({ startMs, endMs }) => [startMs, endMs]))];
  edges.sort((a, b) => a - b);
  return edges.flatMap((startMs, index) => {
    const active = own.filter((each) => each.startMs <= startMs && startMs < each.endMs);
    if (active.length === 0 || !needed.every((node) => active.some(({ has }) => has(node))))
      return [];
    return { name: active.map(({ name }) => name).join(), startMs, endMs: edges[index + 1]! };
  });
}
