/** Every route that the server has is tried here. One that is missing from `ROUTES` fails the first test. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { forged, mutatedArchives } from '../../../test/support/archives.ts';
import {
  forEachMutant,
  mutatedJson,
  mutatedText,
  mutatedValue,
} from '../../../test/support/mutants.ts';
import { OWNER_TOKEN, served } from '../../../test/support/served.ts';
import { ARCHIVE_TYPE } from '../../api/http.ts';

const pools = [{ name: 'p', cpus: 4, gpus: 1, features: ['avx'], node: { cpus: 4 } }];
const GRID = { sites: [{ name: 'lab', allow: ['ada', 'eve'], price: 1, pools }] };

const size = { cpus: 1, nodes: 1, memoryBytes: 1024, gpus: 0, features: ['avx'] };
const needs = {
  ...size,
  limitSeconds: 60,
  priority: 5,
  deadline: '2002-01-01T00:00:00Z',
  budget: 9,
  site: 'lab',
  retries: 1,
};
const work = { ...needs, command: ['x', '{}'], name: 'n', array: '1-2%1', outputs: ['o{task}'] };
const job = {
  ...work,
  arguments: ['a', 'b'],
  environment: { A: 'b' },
  script: { text: '#!/bin/sh', tasks: 1, stdout: '%x-%3j.out' },
  after: ['3'],
  acceptOffer: true,
};
const question = { needs: size, limitMs: 60_000, priority: 5, deadlineInMs: 1e6 };
const forwarded = {
  ...question,
  tag: 'done',
  pool: 'lab/p',
  name: 'n',
  command: ['x'],
  environment: {},
  place: { inputs: [], outputs: ['o'] },
};
const contact = {
  follow: ['done'],
  withdraw: ['live'],
  stop: ['live'],
  forget: ['done'],
  report: { probePath: 'p' },
};
const params = { id: '1' };
const PUBLIC = 'needs no token';

/** For each: the status that another member gets, and a sound request, which names Ada's things if it can. */
const ROUTES = {
  'POST /api/v1/jobs': [404, { body: job }],
  'POST /api/v1/quotes': [404, { body: job }],
  'GET /api/v1/jobs': [200, { query: 'batch=hers&state=running&changedAfter=0' }],
  'GET /api/v1/summaries': [404, { query: 'id=3&name=n*&user=ada&state=running&mostEnded=5' }],
  'POST /api/v1/jobs/cancel': [404, { body: { ids: ['3'] } }],
  'POST /api/v1/jobs/retry': [404, { body: { ids: ['1'], changes: needs } }],
  'GET /api/v1/jobs/:id': [404, { params }],
  'PATCH /api/v1/jobs/:id': [404, { params: { id: '3' }, body: { changes: { priority: 5 } } }],
  'POST /api/v1/jobs/cancelled-dependants': [404, { body: { ids: ['1'] } }],
  'GET /api/v1/jobs/:id/explanation': [404, { params }],
  'GET /api/v1/jobs/:id/terminal': [403, { params: { id: '5' } }],
  'GET /api/v1/risks': [404, { query: 'id=3&batch=hers' }],
  'GET /api/v1/jobs/:id/log': [404, { params, query: 'stream=stdout&offset=1&attempt=1' }],
  'PUT /api/v1/batches/:batch': [
    200,
    {
      params: { batch: 'hers' },
      body: {
        onRefusal: 'accept',
        jobs: [
          { ...work, key: 'a' },
          { ...work, key: 'b', after: ['a'] },
        ],
      },
    },
  ],
  'POST /api/v1/batch-quotes': [
    200,
    {
      body: {
        batch: 'hers',
        deadline: needs.deadline,
        firm: false,
        jobs: [
          { ...work, key: 'a' },
          { ...work, key: 'b', after: ['a'] },
        ],
      },
    },
  ],
  'GET /api/v1/sites': [200],
  'POST /api/v1/sites/:name/drain': [403, { params: { name: 'lab' } }],
  'POST /api/v1/sites/:name/resume': [403, { params: { name: 'lab' } }],
  'GET /api/v1/members': [403],
  'POST /api/v1/members': [403, { body: { name: 'ada', groups: ['g'], replace: true } }],
  'DELETE /api/v1/members/:name': [403, { params: { name: 'ada' } }],
  'POST /api/v1/partner/contacts': [200, { body: contact }],
  'POST /api/v1/partner/offers': [200, { body: question }],
  'PUT /api/v1/partner/inputs': [
    200,
    { query: 'tag=done', body: forged({ path: 'o' }), type: ARCHIVE_TYPE },
  ],
  'POST /api/v1/partner/jobs': [200, { body: forwarded }],
  'GET /api/v1/partner/log': [400, { query: 'tag=done&stream=stdout&offset=1' }],
  'GET /api/v1/partner/outputs': [400, { query: 'tag=done' }],
  'GET /api/v1/history': [200],
  'GET /api/v1/promises': [200],
  'POST /api/v1/stop': [403],
  'POST /api/v1/prune': [403, { body: { olderThanSeconds: 0, dryRun: false } }],
  'GET /api/v1/what-if': [200],
  'POST /api/v1/what-if': [
    403,
    { body: { policy: 'edf', extraPool: { site: 'lab', cpus: 2, speed: 2, gpus: 1 } } },
  ],
  'GET /api/v1/openapi.json': [200],
  'GET /metrics': [200],
  'GET /dashboard/events': [200],
  'GET /dashboard/jobs': [200, { query: 'search=secret&array=3&offset=0&limit=10' }],
  'GET /dashboard/jobs/:id': [404, { params }],
  'GET /dashboard/jobs/:id/tail': [404, { params, query: 'stream=stdout&offset=1' }],
  'GET /dashboard/plan': [200, { query: 'most=10' }],
  'GET /dashboard/learning': [403],
  'POST /sign-in/codes': [200],
  'POST /sign-in/sessions': [PUBLIC, { body: { code: 'guess' } }],
  'POST /sign-in/proof': [
    PUBLIC,
    { body: { id: `${btoa('{"member":null,"expiresMs":2e12}')}.0`, challenge: 'c' } },
  ],
  'GET /health': [PUBLIC],
  'GET /': [PUBLIC],
  'GET /index.html': [PUBLIC],
};

const routesWhere = (fits) => Object.keys(ROUTES).filter((route) => fits(...ROUTES[route]));
const GUARDED = routesWhere((status) => status !== PUBLIC);

/** Ada's job 1 has failed, 2 (tag `done`) has completed, and 3 (batch `hers`) and 4 (tag `live`) run. 5 is the owner's shell. */
async function adasBroker() {
  const { world, routes, call } = await served(GRID);
  const { broker } = world;
  const [ada, eve] = await Promise.all(
    ['ada', 'eve'].map(async (name) => (await broker.members.add({ name })).token),
  );
  const caller = broker.members.identify(ada);
  const [service, partnerService] = [broker.serviceFor(caller), broker.partnerServiceFor(caller)];
  const command = ['secret'];
  const forward = (tag) => partnerService.start({ ...forwarded, tag, command, name: 'secret' });
  await service.submit({ command });
  await forward('done');
  await service.putBatch('hers', { jobs: [{ key: 'a', command, limitSeconds: 60 }] });
  await forward('live');
  for (const { stdoutPath } of world.launches) writeFileSync(stdoutPath, 'a secret');
  writeFileSync(join(world.launches[1].directory, 'o'), 'a secret');
  world.advance(1000);
  for (const [index, exitCode] of [1, 0].entries())
    world.end(index, { how: 'exited', exitCode, endedMs: world.nowMs });
  const terminal = { keyDigest: '0'.repeat(64) };
  await broker.serviceFor(broker.owner).submit({ command: ['sh'], terminal });
  world.advance(1000);

  const send = (route, token, request = ROUTES[route.replace('HEAD', 'GET')][1]) =>
    call(route, token, request);
  const signIn = async (token) => {
    const { code } = JSON.parse((await send('POST /sign-in/codes', token)).text);
    const { id, secret } = JSON.parse(
      (await send('POST /sign-in/sessions', '', { body: { code } })).text,
    );
    return `${id}.${secret}`;
  };
  /** All that is Ada's or the owner's. */
  const snapshot = async () => ({
    jobs: world.store.jobs({ member: 'ada' }),
    stops: [...world.stops],
    members: broker.members.list(),
    drained: world.store.sites.drained(),
    outputs: await send('GET /api/v1/partner/outputs', ada),
  });
  return { world, routes, send, signIn, snapshot, ada, eve };
}

test('the table has every route', async () => {
  const { routes } = await served(GRID);
  const listed = new Set(routes.map((route) => route.replace('HEAD', 'GET')));
  expect([...listed].sort()).toEqual(Object.keys(ROUTES).sort());
});

test('with no token, a wrong one or a revoked one, only the public routes answer', async () => {
  const { world, routes, send, signIn, snapshot, eve } = await adasBroker();
  const { members } = world.broker;
  const removed = (await members.add({ name: 'bob' })).token;
  const bearers = ['', 'wrong', removed, await signIn(removed), eve, await signIn(eve)];
  await members.remove('bob');
  await members.add({ name: 'eve', replace: true });
  const before = await snapshot();
  for (const route of routes) {
    const open = route.startsWith('POST /sign-in')
      ? false
      : !GUARDED.includes(route.replace('HEAD', 'GET'));
    for (const bearer of bearers)
      expect((await send(route, bearer)).status, route).toBe(open ? 200 : 401);
  }
  expect((await send('GET /api/v1/unknown', '', {})).status).toBe(401);
  expect(await snapshot()).toEqual(before);
});

test.for(GUARDED)("%s shows and changes nothing of another member's", async (route) => {
  const { send, signIn, snapshot, ada, eve } = await adasBroker();
  const [status, request] = ROUTES[route];
  const before = await snapshot();
  const answers = [await send(route, eve), await send(route, await signIn(eve))];
  expect(answers[0].status).toBe(status);
  expect([status, 403]).toContain(answers[1].status);
  // With no filter, a list has more to give away.
  if (status === 200) answers.push(await send(route, eve, { ...request, query: undefined }));
  for (const { text } of answers) expect(text).not.toMatch(/secret|\bada\b/);
  expect(await snapshot()).toEqual(before);
  // The request itself is sound, so it was refused for who sent it.
  expect((await send(route, status === 403 ? OWNER_TOKEN : ada)).status).toBeLessThan(300);
});

test("a member's counts are of their own jobs, and a partner's tags are its own", async () => {
  const { send, ada, eve } = await adasBroker();
  for (const [route, sign] of [
    ['GET /metrics', 'gridlark_jobs{state="running"} 2'],
    ['GET /dashboard/events', '"running":2'],
    ['GET /dashboard/jobs', '"running":1'],
    ['POST /api/v1/partner/contacts', '"hasJob":true'],
  ]) {
    expect((await send(route, eve)).text).not.toContain(sign);
    expect((await send(route, ada)).text).toContain(sign);
  }
});

test("a member's risks are of their own jobs", async () => {
  const { send, ada, eve } = await adasBroker();
  const body = { command: ['overdue'], deadline: '2000-01-01T00:00:00Z', bestEffort: true };
  await send('POST /api/v1/jobs', ada, { body });
  expect((await send('GET /api/v1/risks', ada, {})).text).toContain('"name":"overdue"');
  expect((await send('GET /api/v1/risks', eve, {})).text).toBe('[]');
});

function mutatedRequests(request) {
  const { params, query, body } = request;
  const word = (sample) =>
    mutatedText(sample).map((text) => encodeURIComponent(text.toWellFormed()));
  const eachOf = (values, mutate) =>
    fc.record(
      Object.fromEntries(Object.entries(values).map(([name, value]) => [name, mutate(value)])),
    );
  const figures = () =>
    fc.oneof(mutatedValue(1).map((value) => encodeURIComponent(String(value).toWellFormed())));
  const parts = [
    params && { params: eachOf(params, word) },
    query && { query: mutatedText(query) },
    query && {
      query: figures().map((figure) => query.replace(/(?<=offset=|most=|After=)\d+/, figure)),
    },
    body && { body: Buffer.isBuffer(body) ? mutatedArchives : mutatedJson(body) },
    body &&
      !Buffer.isBuffer(body) && { body: mutatedValue(body).map((value) => JSON.stringify(value)) },
  ];
  return fc
    .oneof(...parts.filter(Boolean).map((part) => fc.record(part)))
    .map((part) => ({ ...request, ...part }));
}

test.for(routesWhere((_, request) => request))(
  '%s takes a mutated request, or refuses it',
  { tags: 'slow' },
  async (route) => {
    const { world, send, ada } = await adasBroker();
    const [status, sound] = ROUTES[route];
    const token = status === 403 ? OWNER_TOKEN : ada;
    const readsAll = [
      'GET /api/v1/jobs',
      'GET /api/v1/sites',
      'GET /api/v1/history',
      'GET /metrics',
      'GET /dashboard/plan',
    ];
    let tags = 0;
    const fresh = (text) =>
      typeof text === 'string' && /^(PUT|POST) .*(inputs|jobs)$/.test(route)
        ? text.replace('done', `t${tags++}`)
        : text;
    await forEachMutant(mutatedRequests(sound), 60, async (request) => {
      const { status, text } = await send(route, token, {
        ...request,
        query: fresh(request.query),
        body: fresh(request.body),
      });
      expect(status, text).toBeLessThan(500);
      if (status >= 300 || route.startsWith('GET')) return;
      // What was let in must not break the broker later, or anyone's view of it.
      world.advance(1000);
      for (const read of readsAll)
        expect(await send(read, OWNER_TOKEN, {})).toMatchObject({ status: 200 });
      const service = world.broker.serviceFor(world.broker.owner);
      await service.cancel(
        world.store
          .jobs()
          .map(({ id }) => id)
          .filter((id) => parseInt(id) !== 3 && parseInt(id) !== 4),
      );
      for (const { tag } of world.launches.splice(4))
        world.listener.onEnd(tag, { how: 'exited', exitCode: 1 });
      world.advance(0);
      expect(world.faults).toEqual([]);
    });
  },
);
