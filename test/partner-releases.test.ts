/** Partners upgrade when they please. The fixture is all that the first release's two sides said of one job. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Parser } from 'tar';
import { describe, expect, test } from 'vitest';
import { ABILITIES } from '../src/api/partner.ts';
import { createServer } from '../src/broker/http/server.ts';
import { createPolicy } from '../src/create-policy.ts';
import { PartnerSite } from '../src/sites/partner/partner-site.ts';
import { fakeWorld } from './support/fake-world.ts';
import { fixture } from './support/fixtures.ts';
import { mockPartner, partnerRoute } from './support/partner.ts';
import { openSite } from './support/site-harness.ts';

const EXCHANGES = fixture('partner-1.json');
const at = (route) => EXCHANGES.filter(({ url }) => partnerRoute(url) === route);
const [{ body: JOB }] = at('jobs');

/** Matches a message that has at least these keys, whatever its figures and paths. */
const like = (message) =>
  JSON.parse(JSON.stringify(message), (key, value) =>
    typeof value === 'number' || ['seesProbe', 'probePath'].includes(key)
      ? expect.any(value.constructor)
      : value,
  );

/** An archive as the first release parses it, without times and modes. */
function entriesOf(archive) {
  const parts = [];
  const onReadEntry = (entry) => {
    parts.push(entry.type, entry.path);
    entry.on('data', (chunk) => parts.push(String(chunk)));
  };
  new Parser({ strict: true, zstd: false, onReadEntry })
    .on('eof', () => parts.push('end'))
    .write(Buffer.from(archive));
  return parts;
}

test('a sender of the first release gets the answers that it knows', async () => {
  const world = fakeWorld();
  const pool = { name: 'main', cpus: 1, memoryBytes: 2 ** 32, features: ['avx2'] };
  const lab = { name: 'lab', allow: ['sender'], price: 0.02, pools: [pool] };
  world.boot({ grid: { sites: [lab] }, create: () => createPolicy('auto') });
  const { token } = await world.broker.members.add({ name: 'sender' });
  const server = await createServer(world.broker, { token: 'own', version: '1', onFault() {} });

  for (const { method, url, type, body, answer } of EXCHANGES) {
    if (answer.news?.[0]?.end) {
      const [{ command, directory, stdoutPath }] = world.launches;
      expect([command, readFileSync(join(directory, 'in'), 'utf8')]).toEqual([JOB.command, '41\n']);
      writeFileSync(join(directory, 'out'), '42\n');
      writeFileSync(stdoutPath, 'said\n');
      world.end(0);
    }
    const headers = { authorization: `Bearer ${token}`, ...(type && { 'content-type': type }) };
    const reply = await server.inject({ method, url, headers, payload: body });
    expect(reply.statusCode, url).toBe(200);
    if (partnerRoute(url) === 'outputs') expect(entriesOf(reply.body)).toEqual(entriesOf(answer));
    else if (typeof answer === 'string') expect(reply.body).toBe(answer);
    else expect(reply.json()).toMatchObject(like(answer));
  }
});

test('a partner of the first release is sent what it knows, and is understood', async () => {
  const sent = {};
  const answer = (route, pick) => [
    route,
    (body, { req }) => {
      sent[route] ??= body;
      return pick(body, req.url);
    },
  ];
  const [{ answer: greeting }] = at('contacts');
  const { answer: ending } = at('contacts').find(({ answer }) => answer.news[0]?.end);
  const reach = await mockPartner(
    Object.fromEntries([
      answer('contacts', ({ follow }) => ({ ...greeting, ...(follow.length > 0 && ending) })),
      answer('offers', () => at('offers')[0].answer),
      answer('jobs', () => at('jobs')[0].answer),
      ...['inputs', 'log', 'outputs'].map((route) =>
        answer(route, (_, url) => at(route).find((each) => each.url === url).answer),
      ),
    ]),
  );
  const { site, start, ended, read, path, directory, heard } = openSite(
    (options, listener) => new PartnerSite({ name: 'far', pools: [], reach }, options, listener),
  );

  const [offer] = at('offers');
  expect(await site.offer(offer.body)).toEqual(offer.answer.offer);
  writeFileSync(path('in'), '41\n');
  const files = { inputs: [{ directory, path: 'in' }], outputs: ['out'] };
  start(JOB.tag, '', { ...JOB, deadlineMs: Date.now() + JOB.deadlineInMs, files });
  expect(await ended(JOB.tag)).toMatchObject({ how: 'exited', exitCode: 0 });
  expect([read('out'), read(`${JOB.tag}.out`), heard.troubles]).toEqual(['42\n', 'said\n', []]);
  expect(heard.reports[0]).toMatchObject({ price: 0.02, pools: [{ name: 'lab/main', cpus: 1 }] });
  for (const route of ['contacts', 'offers', 'jobs'])
    expect(sent[route]).toMatchObject(like(at(route)[0].body));
  // A partner refuses a key here that it does not know.
  expect(sent.jobs.place).toEqual(JOB.place);

  expect(heard.reports[0].pools[0].totalsOnly).toBe(true);
  delete sent.jobs;
  start('typed', '', { needs: { ...JOB.needs, gpus: 1, gpuType: 'a100' } });
  await expect.poll(() => sent.jobs?.place.onItsNodes).toBe(true);
});

describe('what the first release cannot honour', () => {
  const patterns = [{ path: '*.csv', pattern: '*.csv' }];
  const WISHES = {
    'a signal before the limit': { warning: { signal: 'USR1', beforeMs: 1000 } },
    'a grace before KILL': { askedGraceMs: 0 },
    "a job's own PATH or HOME": { ownVariables: ['PATH'] },
    'the pattern in the output *.csv': {
      files: { inputs: [], outputs: ['*.csv'], outputPatterns: patterns },
    },
  };
  const usage = { cpuSeconds: 2, peakMemoryBytes: 3 };

  async function sendAll(abilities) {
    const places = [];
    const [{ answer: greeting }] = at('contacts');
    const reach = await mockPartner({
      contacts: () => ({ ...greeting, abilities }),
      jobs: ({ tag, place }) => {
        places.push(place);
        return { tag, hasJob: true, end: { how: 'exited', exitCode: 0, usage } };
      },
      log: () => '',
    });
    const { start, ended } = openSite(
      (options, listener) => new PartnerSite({ name: 'far', pools: [], reach }, options, listener),
    );
    const jobs = [...Object.values(WISHES), { ownVariables: ['SEED'] }];
    for (const [index, job] of jobs.entries()) start(`t${index}`, '', job);
    return { places, ends: await Promise.all(jobs.map((_, index) => ended(`t${index}`))) };
  }

  test('is refused in plain words, and not sent', async () => {
    const { places, ends } = await sendAll(undefined);
    expect(ends).toMatchObject([
      ...Object.keys(WISHES).map((words) => ({
        how: 'refused',
        detail: `the partner runs an earlier release of Gridlark, which does not support ${words}`,
      })),
      { how: 'exited' },
    ]);
    expect(places).toEqual([{ directory: expect.any(String) }]);
  });

  test('goes to a later partner among the keys that may not be ignored', async () => {
    const { places, ends } = await sendAll(ABILITIES);
    expect(places).toMatchObject([
      { warning: { signal: 'USR1', beforeMs: 1000 } },
      { graceMs: 0 },
      { withAllVariables: true },
      { outputPatterns: patterns },
      {},
    ]);
    expect(ends[0]).toMatchObject({ how: 'exited', usage });
  });
});
