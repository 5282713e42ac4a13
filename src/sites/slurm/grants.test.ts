/** From Slurm's settings to what the engine holds for a job. The amounts are those that Slurm 24.11 gave. */
import { expect, test } from 'vitest';
import { completed } from '../../broker/fleet/listed-pool.ts';
import { PoolNodes } from '../../engine/nodes/fit.ts';
import { NodeRequest } from '../../engine/nodes/request.ts';
import { scriptNeeds } from '../../sbatch/needs.ts';
import { readLines } from '../shell/poll.ts';
import { Cluster } from './cluster.ts';
import { requestFor } from './request.ts';

const MIB = 2 ** 20;
const MAIN = 'PartitionName=main Default=YES MaxTime=01:00:00';

/** Each partition has the one node: 16 CPUs, 32000M and 2 GPUs. */
function clusterOf(settings, { partitions = [MAIN], cores = '2:4:2', flags } = {}) {
  const survey = [
    ...settings.split(' ').map((setting) => `config ${setting.replace('=', ' = ')}`),
    ...partitions.flatMap((line) => {
      const [, name, time] = /Name=(\w+).*MaxTime=(\S+)/.exec(line);
      const node = `node n1|${name}|0/16/0/16|32000|idle|gpu:2|||up|${time}|NO|${cores}`;
      return [`partition ${line}`, node];
    }),
  ];
  const cluster = new Cluster({ name: 's', pools: [], reach: { flags } });
  cluster.update({ lines: readLines(survey.join('\n')) });
  return cluster;
}

/** The CPUs and MiB that are held, and the CPUs that are charged. `asked` is a script's options, or a command's needs. */
function given([pool], asked, kind = 'slurm') {
  const options = (text) => Object.fromEntries(text.match(/\S+/g)?.map((o) => o.split('=')) ?? []);
  const needs = typeof asked === 'string' ? scriptNeeds(options(asked), {}) : asked;
  const request = new NodeRequest({ cpus: 1, nodes: 1, ...needs });
  const { held, chargedCpus } = new PoolNodes(pool, { kind }).fitOf(request);
  return [held.cpus, held.memoryBytes / MIB, chargedCpus];
}

const select = (parameters) => `SelectTypeParameters=${parameters} DefMemPerCPU=1000`;
const CORES = select('CR_CORE_MEMORY');
const CAPPED = `${CORES} MaxMemPerCPU=2000 JobDefaults=DefCpuPerGPU=3,DefMemPerGPU=3000`;
const BARE = 'SelectTypeParameters=CR_CORE_MEMORY';

test.each([
  [CORES, '', [2, 2000, 2]],
  [CORES, 'ntasks=2 cpus-per-task=3', [6, 6000, 6]],
  [CORES, 'ntasks=2 cpus-per-task=3 ntasks-per-core=1', [8, 8000, 8]],
  [CORES, 'cpus-per-task=4 hint=nomultithread', [8, 4000, 8]],
  [CORES, 'cpus-per-task=3 extra-node-info=*:*:1', [6, 3000, 6]],
  [CORES, 'mem-per-cpu=500', [2, 1000, 2]],
  [select('CR_CPU_MEMORY'), 'cpus-per-task=3', [4, 3000, 3]],
  [select('CR_SOCKET_MEMORY'), 'cpus-per-task=3 threads-per-core=1', [8, 4000, 8]],
  [select('CR_SOCKET_MEMORY'), 'ntasks=3', [16, 16000, 16]],
  [select('CR_CORE_MEMORY,CR_ONE_TASK_PER_CORE'), 'ntasks=3', [6, 6000, 6]],
  [select('CR_CORE_MEMORY,CR_ONE_TASK_PER_CORE'), 'ntasks=3 hint=multithread', [4, 4000, 4]],
  [CAPPED, 'mem=5000 hint=nomultithread', [6, 5000, 6]],
  [CAPPED, 'mem-per-cpu=5000', [4, 6668, 4]],
  [CAPPED, 'gres=gpu:1', [4, 3000, 4]],
  [CAPPED, 'gres=gpu:1 cpus-per-task=1', [2, 3000, 2]],
  [CAPPED, { memoryBytes: 8000 * MIB }, [4, 8000, 4]],
  [BARE, '', [2, 32000, 2]],
  [BARE, {}, [2, 4000, 2]],
])('under %s, a job of %j', (settings, asked, amounts) => {
  expect(given(clusterOf(settings).pools, asked)).toEqual(amounts);
});

test('a node that counts its cores as its CPUs rounds nothing up', () => {
  const { pools } = clusterOf(CORES, { cores: '2:8:2' });
  expect(given(pools, 'cpus-per-task=3 hint=nomultithread')).toEqual([3, 3000, 3]);
});

test('the tasks share equally the CPUs that come with memory', () => {
  const { pools } = clusterOf(CAPPED, { cores: '2:8:1' });
  expect(given(pools, 'mem=5000')).toEqual([3, 5000, 3]);
  expect(given(pools, 'mem=5000 ntasks=2')).toEqual([4, 5000, 4]);
});

test("a site's flags stand for what a script leaves unsaid", () => {
  const { pools } = clusterOf(BARE, { flags: ['--mem-per-cpu=1G', '--hint=nomultithread'] });
  expect(given(pools, 'cpus-per-task=2')).toEqual([4, 2048, 4]);
  expect(given(pools, 'mem=100 threads-per-core=2 cpus-per-task=2')).toEqual([2, 100, 2]);
});

test("a script is a plain command to a partner's cluster", () => {
  expect(given(clusterOf(BARE).pools, '', 'partner')).toEqual([2, 4000, 2]);
});

test('a listed pool that states its node keeps the threads', () => {
  const listed = { name: 'main', cpus: 8, node: { cpus: 8 } };
  expect(given([completed(listed, clusterOf(CORES).pools[0])], '')).toEqual([2, 2000, 2]);
});

test('a job is planned for the partitions that it may be sent to', () => {
  const withOther = (time) =>
    clusterOf(CORES, { partitions: [MAIN, `PartitionName=fat MaxTime=${time} DefMemPerCPU=4000`] });
  const cluster = withOther('01:00:00');
  expect(given(cluster.pools, '')).toEqual([2, 2000, 2]);
  expect(given(cluster.pools, 'partition=fat')).toEqual([2, 8000, 2]);
  const needs = { cpus: 1, nodes: 1, memoryBytes: 0, gpus: 0, features: [] };
  expect(requestFor({ pool: 'main', needs }, cluster, 0)).toContain('--partition=main');
  expect(given(withOther('02:00:00').pools, '')).toEqual([2, 8000, 2]);
});
