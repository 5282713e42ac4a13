import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { fakeWorld } from '../../../test/support/fake-world.ts';
import { scratch } from '../../../test/support/scratch.ts';

const command = ['true'];
const pools = [{ name: 'all', cpus: 4 }];

function booted(...sites) {
  const world = fakeWorld();
  const service = world.boot({ grid: { sites: sites.map((site) => ({ pools, ...site })) } });
  for (const { name, kind, seesProbe = false } of sites)
    if (kind) world.listener.onReport(name, { load: 0, seesProbe });
  world.advance(0);
  const member = async (name, ...groups) => {
    const { token } = await world.broker.members.add({ name, groups });
    return world.broker.serviceFor(world.broker.members.identify(token));
  };
  return { world, service, member };
}

describe("a job's files", () => {
  test('a shared directory is mapped by the deepest share, and the local environment stays behind', async () => {
    const shares = [
      { here: '/data', there: '/mnt' },
      { here: '/data/big', there: '/scratch' },
    ];
    const { world, service } = booted({ name: 'far', kind: 'ssh', reach: { shares } });
    for (const directory of ['/data/a', '/data/big/b'])
      await service.submit({ command, directory, localEnvironment: { SECRET: 'x' } });
    expect(world.launches.map(({ directory }) => directory)).toEqual(['/mnt/a', '/scratch/b']);
    expect(world.launches[0].environment).not.toHaveProperty('SECRET');
    await expect(service.submit({ command, directory: '/database' })).rejects.toThrow(
      'it does not see /database',
    );
  });

  test('a site that sees the probe takes jobs in place, unless they declare files', async () => {
    const { world, service } = booted({ name: 'far', kind: 'ssh', seesProbe: true });
    await service.submit({ command });
    await service.submit({ command, outputs: ['./out/'] });
    expect(world.launches.map(({ files }) => files)).toMatchObject([
      undefined,
      { inputs: [], outputs: ['out'] },
    ]);
  });

  test("a dependant is given the outputs of each of its predecessor's tasks", async () => {
    const { world, service } = booted({ name: 'far', kind: 'ssh' });
    const { id, directory } = await service.submit({
      command,
      array: '1-2',
      outputs: ['part-{task}'],
    });
    await service.submit({ command, after: [id], outputs: ['whole'] });
    world.end(0);
    world.end(1);
    expect(world.launches[2].files.inputs).toMatchObject([
      { directory, path: 'part-1' },
      { directory, path: 'part-2' },
    ]);
  });

  test('a path outside the directory, or a missing input, is refused', async () => {
    const { service } = booted({ name: 'here' });
    for (const path of ['../x', '/etc/passwd', 'a/../../x'])
      await expect(service.submit({ command, outputs: [path] })).rejects.toThrow(
        "outside the job's directory",
      );
    await expect(service.submit({ command, inputs: ['nothing'] })).rejects.toThrow(
      'cannot read the input "nothing"',
    );
  });

  test('the time to carry them counts against a faster site', async () => {
    const directory = scratch();
    mkdirSync(join(directory, 'large'));
    writeFileSync(join(directory, 'large', 'data'), Buffer.alloc(1_000_000));
    writeFileSync(join(directory, 'small'), 'x');
    const fast = { pools: [{ name: 'all', cpus: 4, speed: 2 }], bytesPerSecond: 1000 };
    const { service } = booted({ name: 'here' }, { name: 'far', kind: 'ssh', ...fast });
    const siteFor = async (input) =>
      (await service.submit({ command, directory, limitSeconds: 600, inputs: [input] })).site;
    expect([await siteFor('small'), await siteFor('large')]).toEqual(['far', 'here']);
  });
});

describe('a member', () => {
  test('may use only the sites that name them or their group', async () => {
    const { service, member } = booted(
      { name: 'closed' },
      { name: 'lab', allow: ['ada'] },
      { name: 'cluster', allow: ['@physics'] },
    );
    expect((await (await member('ada')).submit({ command })).site).toBe('lab');
    expect((await (await member('emmy', 'physics')).submit({ command })).site).toBe('cluster');
    await expect((await member('physics')).submit({ command })).rejects.toThrow('"allow" list');
    expect((await service.submit({ command, site: 'cluster' })).site).toBe('cluster');
  });

  test("can do nothing with another's job, and shares no batch", async () => {
    const { service, member } = booted({ name: 'lab', allow: ['ada', 'emmy'] });
    const [ada, emmy] = [await member('ada'), await member('emmy')];
    const [{ id }] = await ada.putBatch('b', { jobs: [{ key: 'k', command }] });
    const [own] = await emmy.putBatch('b', { jobs: [{ key: 'k', command }] });
    await service.putBatch('b', { jobs: [] });
    for (const attempt of [
      () => emmy.job(id),
      () => emmy.explain(id),
      () => emmy.cancel([id]),
      () => emmy.retry([id]),
      () => emmy.log(id, {}),
      () => emmy.jobs({ id }),
      () => emmy.submit({ command, after: [id] }),
    ]) {
      await expect(async () => attempt()).rejects.toThrow(`there is no job ${id}`);
    }
    expect(await emmy.jobs()).toMatchObject([{ id: own.id, user: 'emmy' }]);
    expect(await service.jobs({ state: 'running' })).toHaveLength(2);
    expect(() => emmy.setDrained('lab', true)).toThrow('only the broker');
  });

  test("cannot have the broker carry files for them without access to the broker's account", async () => {
    const { member } = booted({ name: 'here' }, { name: 'far', kind: 'ssh', allow: ['ada'] });
    await expect(
      (await member('ada')).submit({ command, inputs: ['gridlark.db'] }),
    ).rejects.toThrow('files are carried only for');
  });

  test("who is given a removed member's name gets nothing else of theirs", async () => {
    const { world, service, member } = booted({ name: 'lab', allow: ['ada'] });
    const batch = { jobs: [{ key: 'k', command }] };
    const first = await member('ada');
    await first.putBatch('b', batch);
    await first.submit({ command }, { idempotencyKey: 'k' });
    await world.broker.members.remove('ada');

    const second = await member('ada');
    expect(await second.jobs()).toEqual([]);
    await expect(second.log('1', {})).rejects.toThrow('there is no job 1');
    expect(await second.putBatch('b', batch)).toEqual([{ key: 'k', id: '3' }]);
    expect((await second.submit({ command }, { idempotencyKey: 'k' })).id).toBe('4');
    expect((await service.jobs()).map(({ user }) => user)).toEqual(Array(4).fill('ada'));
  });

  test('who gets a new token keeps their place in the queue, as a resumed batch does', async () => {
    const { world, service, member } = booted({ name: 'lab', allow: ['ada'] });
    const job = (name) => ({ command: [name], cpus: 4 });
    const batch = { jobs: [{ key: 'k', ...job('batch') }] };
    await service.submit(job('first'));
    await (await member('ada')).submit(job('hers'));
    await service.putBatch('b', batch);
    await service.submit(job('last'));
    await world.broker.members.add({ name: 'ada', replace: true });
    await service.putBatch('b', batch);
    for (const index of [0, 1, 2]) world.end(index);
    expect(world.launches.map(({ name }) => name)).toEqual(['first', 'hers', 'batch', 'last']);
  });

  test('who leaves a group loses the waiting jobs that needed it', async () => {
    const { world, service, member } = booted({ name: 'lab', allow: ['@physics'] });
    await (await member('ada', 'physics')).submit({ command, cpus: 4, array: '1-2' });
    await world.broker.members.add({ name: 'ada', replace: true });
    expect([(await service.job('1.1')).state, (await service.job('1.2')).state]).toEqual([
      'running',
      'rejected',
    ]);
  });
});
