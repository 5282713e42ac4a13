import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { user } from './support/cli.ts';
import { partner } from './support/partner.ts';
import { lines, until } from './support/processes.ts';

const ODD = `it's "$(touch hacked)" %j\nend`;

const own = (more = {}) => ({ name: 'own', pools: [{ name: 'main', cpus: 1 }], ...more });
const peer = (name, reach) => ({ name, kind: 'peer', reportEvery: '1s', ...reach });
const states = async (who) => (await who.json('sites')).map(({ state }) => state);
const allUp = (who) => expect.poll(async () => new Set(await states(who))).toEqual(new Set(['up']));

/** Three brokers of one CPU each, which list each other. */
async function triangle(reach = {}) {
  const names = ['a', 'b', 'c'];
  const nodes = await Promise.all(names.map(async (name) => ({ name, ...(await partner()) })));
  const others = (node) => nodes.filter((other) => other !== node);
  await Promise.all(
    nodes.map(async (node) => {
      const { owner } = node;
      for (const other of others(node)) {
        const token = await owner.ok('member', 'add', other.name, '--group', 'peers');
        other.owner.write(`${node.name}.token`, token);
      }
      // Even a partner's members may use these, so only the rule keeps their jobs from going on.
      const allow = ['@peers'];
      const peers = others(node).map(({ name, reach: { url } }) =>
        peer(name, { url, tokenFile: `${name}.token`, allow, ...reach }),
      );
      owner.write('grid.yaml', JSON.stringify({ sites: [own({ allow }), ...peers] }));
      await node.kill('SIGTERM');
      await node.revive();
    }),
  );
  for (const { owner } of nodes) await allUp(owner);
  return nodes;
}

/** A broker with one partner. */
async function pair(reach = {}, sites = undefined) {
  const far = await partner({ sites });
  const me = user();
  me.write(
    'grid.yaml',
    JSON.stringify({ sites: [own(), peer('far', { ...far.reach, ...reach })] }),
  );
  const serve = () => me.serve('--grid', 'grid.yaml');
  const broker = await serve();
  await allUp(me);
  return { far, me, broker, serve };
}

/** Each task notes that it ran, and then holds its CPU until the file `go` appears. */
async function holdTasks(who, count, ...flags) {
  const script = `echo run >> runs; ${until('go')}`;
  const id = await who.submit(script, '--array', `1-${count}`, ...flags);
  await expect.poll(() => lines(who.path('runs'))).toHaveLength(count);
  return id;
}

test(
  'work submitted to any of three brokers spreads over all, and is forwarded once at most',
  { tags: 'slow' },
  async () => {
    const nodes = await triangle();
    expect(
      (await nodes[0].owner.ok('quote', '--time', '1m')).match(/Offer from \w +score 0\.\d/g),
    ).toHaveLength(2);
    for (const { owner } of nodes) {
      const id = await holdTasks(owner, 3);
      owner.write('go');
      await owner.ok('wait', id);
    }
    for (const { name, owner } of nodes) {
      const jobs = await owner.json('jobs');
      const others = ['a', 'b', 'c'].filter((other) => other !== name);
      const [guests, mine] = [true, false].map((is) =>
        jobs.filter(({ user }) => others.includes(user) === is),
      );
      expect(mine.map(({ site }) => site).sort()).toEqual([...others, 'own']);
      expect(guests.map(({ user, site }) => `${user} ${site}`).sort()).toEqual(
        others.map((other) => `${other} own`),
      );
    }
  },
);

test(
  'when one of three is killed, its job finishes elsewhere and the others go on',
  { tags: 'slow' },
  async () => {
    const [a, b, c] = await triangle({ grace: '4s' });
    const id = await holdTasks(a.owner, 3);
    const doomed = (await a.owner.json('jobs')).find(({ site }) => site === 'c');
    await c.kill();
    a.owner.write('go');
    await a.owner.ok('wait', id);
    const { attempts } = await a.owner.json('show', doomed.id);
    expect(attempts.map(({ site, outcome }) => [site === 'c', outcome])).toEqual([
      [true, 'lost'],
      [false, 'completed'],
    ]);
    await expect.poll(() => states(b.owner)).toEqual(['up', 'up', 'down']);
    await b.owner.ok('wait', await b.owner.submit('true', '--site', 'a'));
  },
);

test(
  'a hung partner holds up no submission, and gets work again when it wakes',
  { tags: 'slow' },
  async () => {
    // So long a period leaves it to the contact after a late offer to find the partner out.
    const { far, me } = await pair({ reportEvery: '1h' });
    void far.kill('SIGSTOP');
    const id = await me.submit('true');
    await me.ok('wait', id);
    expect((await me.json('quote')).partners).toEqual([]);
    await expect
      .poll(async () => (await me.json('sites'))[1])
      .toMatchObject({ state: 'stale', problem: expect.stringContaining('no answer') });
    void far.kill('SIGCONT');
    await me.ok('wait', await me.submit('true', '--site', 'far'));
  },
);

test('files are carried, and awkward text stays text', async () => {
  const { far, me } = await pair();
  me.write(ODD, 'contents');
  const script = 'cp "$1" "$1.copy"; printf %s "$1"; pwd >&2; exit 255';
  const flags = ['--site', 'far', '--name', ODD, '--input', ODD, '--output', `${ODD}.copy`];
  await me.run('submit', '--wait', ...flags, '--', 'sh', '-c', script, 'sh', ODD);
  const job = await me.json('show', '1');
  expect(job).toMatchObject({ state: 'failed', exitCode: 255, site: 'far', pool: 'lab/main' });
  expect(readFileSync(me.path(`${ODD}.copy`), 'utf8')).toBe('contents');
  expect(await me.ok('logs', '1')).toBe(ODD);
  const there = join(far.owner.home, 'forwarded');
  expect(lines(job.attempts[0].stderrPath)[0]).toContain(there);
  expect(await far.owner.json('jobs')).toMatchObject([{ name: ODD, user: 'sender' }]);
  await expect.poll(() => readdirSync(there, { recursive: true })).toEqual(['transit']);
});

test(
  'killing the sender, while it forwards and while its jobs run, duplicates nothing',
  { tags: 'slow' },
  async () => {
    const { far, me, broker, serve } = await pair({ reportEvery: '1h' });
    const gate = await me.submit(until('gate'), '--site', 'own');
    const flags = ['--site', 'far', '--array', '1-12', '--after', gate];
    const id = await me.submit(`echo run >> runs; ${until('go')}`, ...flags);
    // The stopped partner reads what was sent to it only after the sender has died.
    void far.kill('SIGSTOP');
    me.write('gate');
    await expect.poll(async () => (await me.json('show', `${id}.1`)).site).toBe('far');
    await broker.kill();
    void far.kill('SIGCONT');
    const second = await serve();
    await expect.poll(() => lines(me.path('runs'))).toHaveLength(4);
    await second.kill();
    me.write('go');
    await serve();
    await me.ok('wait', id);
    expect(lines(me.path('runs'))).toHaveLength(12);
    expect(await far.owner.json('jobs')).toHaveLength(12);
  },
);

test(
  "each of a partner's pools has its own price and wait, and a job takes its terms along",
  { tags: 'slow' },
  async () => {
    const lent = (name, price) => ({ ...own(), name, price, allow: ['sender'] });
    const { far, me } = await pair({}, [lent('dear', 60), lent('cheap', 6)]);
    const terms = ['--site', 'far', '--time', '10m', '--deadline', '30m', '--priority', '70'];
    expect(await me.json('quote', ...terms)).toMatchObject({
      pool: 'cheap/main',
      cost: expect.closeTo(1),
    });

    await far.owner.submit(until('go'), '--site', 'cheap', '--time', '2h');
    await expect.poll(async () => (await me.json('quote', ...terms)).pool).toBe('dear/main');
    await me.ok('wait', await me.submit('true', ...terms));
    far.owner.write('go');
    expect(await far.owner.json('show', '2')).toMatchObject({
      site: 'dear',
      priority: 70,
      promise: 'firm',
    });
  },
);

test(
  "a listed pool of any name stands for the partner's, where a job sees its own id and task",
  { tags: 'slow' },
  async () => {
    const { me } = await pair({ pools: [{ name: 'theirs', cpus: 2 }] });
    await me.submit('true', '--site', 'own');
    const script = 'echo $GRIDLARK_JOB_ID $GRIDLARK_TASK';
    await me.ok('wait', await me.submit(script, '--site', 'far', '--array', '7-7'));
    expect(await me.ok('logs', '2.7')).toBe('2 7\n');
  },
);

test(
  "a busy partner's promise is ours too, and the job ends on time there",
  { tags: 'slow', timeout: 90_000 },
  async () => {
    const far = await partner({ sites: [own({ price: 36, allow: ['sender'] })] });
    const me = user();
    me.write(
      'grid.yaml',
      JSON.stringify({ sites: [own({ price: 3600 }), peer('far', far.reach)] }),
    );
    await me.serve('--grid', 'grid.yaml');
    await allUp(me);

    const long = await far.owner.submit(until('never'), '--time', '1h');
    for (const flags of [[], ['--site', 'far'], ['--budget', '10']]) {
      expect(await me.json('quote', '--time', '10m', '--deadline', '2h', ...flags)).toMatchObject({
        site: 'far',
        promise: 'likely',
        probability: 0.999,
      });
    }
    await far.owner.ok('cancel', long);

    await far.owner.submit('sleep 14.5', '--time', '15s');
    const id = await me.submit('sleep 3', '--time', '4s', '--deadline', '40s');
    await me.ok('wait', id);
    const [here, there] = [await me.json('show', id), await far.owner.json('show', '3')];
    expect(here).toMatchObject({ site: 'far', promise: 'likely', attempt: 1, lateSeconds: null });
    expect(there).toMatchObject({ promise: 'firm', lateSeconds: null });
    expect((Date.parse(here.deadline) - Date.parse(there.deadline)) / 1000).toBeGreaterThan(3);
  },
);

test.for([
  ['in place', {}, []],
  ['with its files copied', { shares: [] }, ['--input', 'job.sh']],
])('a batch script runs its tasks at a partner, %s', { tags: 'slow' }, async ([, reach, flags]) => {
  const { me } = await pair(reach);
  me.write(
    'job.sh',
    '#!/bin/bash\n#SBATCH -n 2 --export=ALL,WORD=x\nsrun printenv SLURM_JOB_ID WORD | sort',
  );
  await me.ok('submit', '--wait', ...flags, 'job.sh');
  const said = [readFileSync(me.path('slurm-1.out'), 'utf8'), await me.ok('logs', '1')];
  expect(said).toEqual(Array(2).fill('1\n1\nx\nx\n'));
});
