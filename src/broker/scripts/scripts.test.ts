import { expect, test } from 'vitest';
import { fakeWorld } from '../../../test/support/fake-world.ts';

async function launched(request) {
  const world = fakeWorld();
  const pools = [{ name: 'p', cpus: 16, node: { cpus: 4 } }];
  const service = world.boot({ grid: { sites: [{ name: 'here', price: 1, pools }] } });
  await service.submit({ command: ['job.sh'], ...request });
  world.advance(0);
  return world.launches[0].batchScript.options;
}

test('a script with no options, and counts that its CPUs cannot meet, still starts', async () => {
  const options = await launched({ cpus: 2, nodes: 1e9, script: { text: 'true', tasks: 1e9 } });
  expect(options).toEqual({ ntasks: '2', 'cpus-per-task': '1', nodes: '2' });
});

test('a budget keeps Slurm from giving more nodes than were priced', async () => {
  const script = { text: 'true', options: ['-N1-4', '--ntasks-per-node=4'] };
  expect([await launched({ script }), await launched({ script, budget: 5 })]).toMatchObject([
    { nodes: '1-4' },
    { nodes: '1' },
  ]);
});
