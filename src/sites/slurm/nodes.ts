import { groupBy } from '../../model/group-by.ts';
import { total } from '../../model/total.ts';
import { MEBIBYTE } from '../../model/units.ts';
import { readCount } from '../shell/poll.ts';
import type { Fields } from './fields.ts';

/** For `sinfo -N -O`. With no width, a value is not cut. */
export const NODE_FORMAT =
  'NodeList:|,PartitionName:|,CPUsState:|,Memory:|,StateLong:|,Gres:|,Features:|,GresUsed:|,Available:|,Time:|,OverSubscribe:|,SocketCoreThread:';

/** Its fields that are the partition's, as `scontrol` names them. */
const SETTINGS = ['State', 'MaxTime', 'OverSubscribe'];

/** More than any cluster has, so a longer list is damaged. */
const MOST_NODES = 100_000;

export interface Node {
  readonly name: string;
  readonly cpus: number;
  /** Unstated if they are 1, or not known. */
  readonly cpusPerCore?: number;
  readonly cpusPerSocket?: number;
  readonly busyCpus: number;
  readonly idleCpus: number;
  readonly memoryBytes: number;
  readonly gpus: number;
  readonly gpuTypes: Readonly<Record<string, number>>;
  readonly idleGpus: number;
  readonly features: readonly string[];
  readonly up: boolean;
  /** It is not up for other jobs, but one with the reservation may use it. */
  readonly reserved?: boolean;
}

/** A partition's nodes, and those of its settings that came with them. */
export interface Members {
  readonly nodes: readonly Node[];
  readonly settings?: Fields;
}

/** By partition, from the output of `sinfo`. */
export function readNodes(lines: readonly string[]): Map<string | undefined, Members> {
  const rows = groupBy(
    lines.map((line) => line.split('|')),
    (row) => row[1],
  );
  const settingsIn = (row: readonly string[]) =>
    new Map(row.slice(8, 8 + SETTINGS.length).map((value, index) => [SETTINGS[index]!, value]));
  return new Map(
    [...rows].map(([name, own]) => [
      name,
      { nodes: own.map(parseNode), settings: settingsIn(own[0]!) },
    ]),
  );
}

/** Where `PrivateData` hides the nodes, each is given an equal share of the smallest partition that has it. */
export function guessNodes(partitions: readonly Fields[]): Map<string | undefined, Members> {
  const known = new Map<string, Node>();
  const listed = partitions
    .map((fields) => ({ fields, names: expandHosts(fields.get('Nodes')) }))
    .filter(({ names }) => names.length > 0)
    .sort((a, b) => a.names.length - b.names.length);
  return new Map(
    listed.map(({ fields, names }) => {
      const tres = fields.get('TRES') ?? '';
      const [, size = 0, unit = 'M'] = /\bmem=(\d+(?:\.\d+)?)([MGTP])/.exec(tres) ?? [];
      const unknown = names.filter((name) => !known.has(name));
      const shareOf = (all: number, key: 'cpus' | 'gpus' | 'memoryBytes') =>
        Math.max(0, all - total(names.map((name) => known.get(name)?.[key] ?? 0))) / unknown.length;
      const share = {
        cpus: shareOf(readCount(fields.get('TotalCPUs')), 'cpus'),
        gpus: shareOf(readCount(/\bgres\/gpu=(\d+)/.exec(tres)?.[1]), 'gpus'),
        memoryBytes: shareOf(+size * MEBIBYTE * 1024 ** 'MGTP'.indexOf(unit), 'memoryBytes'),
      };
      for (const name of unknown) known.set(name, unseenNode(name, share));
      return [fields.get('PartitionName'), { nodes: names.map((name) => known.get(name)!) }];
    }),
  );
}

export function unseenNode(
  name: string,
  { cpus, gpus = 0, memoryBytes = 0 }: Pick<Node, 'cpus'> & Partial<Node>,
): Node {
  const size = { cpus, gpus, memoryBytes: configured(memoryBytes) };
  const use = { busyCpus: 0, idleCpus: cpus, idleGpus: gpus };
  return { name, ...size, ...use, gpuTypes: {}, features: [], up: true };
}

/** The names in a list such as `n[01-03,07],gpu1`. */
export function expandHosts(list = ''): string[] {
  const expand = (name: string): string[] => {
    const [, before = '', ranges, after = ''] = /^(.*?)\[([\d,-]+)\](.*)$/.exec(name) ?? [];
    if (ranges === undefined) return [name];
    const ends = expand(after);
    return ranges.split(',').flatMap((range) => {
      const [first = '', last = first] = range.split('-');
      const length = Math.min(readCount(last) - readCount(first) + 1, MOST_NODES / ends.length);
      const numbers = Array.from({ length }, (_, index) => String(readCount(first) + index));
      return numbers.flatMap((n) =>
        ends.map((end) => before + n.padStart(first.length, '0') + end),
      );
    });
  };
  return list === '(null)' ? [] : (list.match(/(?:[^,[]|\[.*?\])+/g) ?? []).flatMap(expand);
}

/** The GPUs in a list such as `gpu:a100:2(S:0),mps:200`. A job's request may have a prefix, and omit a count of 1. */
function gpuEntries(gres = ''): { type: string | undefined; count: number }[] {
  return gres
    .replace(/\(.*?\)/g, '')
    .split(',')
    .flatMap((entry) => {
      const [name, ...rest] = entry.replace(/^gres[:/]/, '').split(/[:=]/);
      if (name !== 'gpu') return [];
      const count = /^\d+$/.test(rest.at(-1) ?? '') ? readCount(rest.pop()) : 1;
      return { type: rest.find((word) => word && word !== 'no_consume'), count };
    });
}

export const gpusInGres = (gres?: string) => total(gpuEntries(gres).map(({ count }) => count));

/** 1 MiB is what Slurm says where memory has not been configured. */
const configured = (memoryBytes: number) => (memoryBytes > MEBIBYTE ? memoryBytes : 0);

function parseNode(row: readonly string[]): Node {
  const [name = '', , counts = '', memory, state = '', gres, features = '', usedGres] = row;
  const [busyCpus = 0, idleCpus = 0, , cpus = 0] = counts.split('/').map(readCount);
  const up = !/down|drain|fail|maint|reserved|future|inval|unknown|\*/.test(state);
  const [sockets = 0, cores = 0] = row[8 + SETTINGS.length]?.split(':').map(readCount) ?? [];
  // A node may be configured to count its cores as its CPUs, whatever its threads.
  const cpusIn = (parts: number) =>
    parts > 0 && cpus >= 2 * parts ? Math.floor(cpus / parts) : undefined;
  const gpus = gpusInGres(gres);
  const types = [...groupBy(gpuEntries(gres), ({ type }) => type)].flatMap(([type, entries]) =>
    type ? [[type, total(entries.map(({ count }) => count))] as const] : [],
  );
  return {
    name,
    cpus,
    cpusPerCore: cpusIn(sockets * cores),
    cpusPerSocket: cpusIn(sockets),
    busyCpus: Math.min(busyCpus, cpus),
    idleCpus: up ? idleCpus : 0,
    memoryBytes: configured(readCount(memory) * MEBIBYTE),
    gpus,
    gpuTypes: Object.fromEntries(types.sort()),
    idleGpus: up ? Math.max(0, gpus - gpusInGres(usedGres)) : 0,
    features: features
      .split(',')
      .filter((feature) => feature && feature !== '(null)')
      .sort(),
    up,
    reserved: state === 'reserved',
  };
}
