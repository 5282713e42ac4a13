import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { createServer } from '../../src/broker/http/server.ts';
import study from '../../src/wiring/workers/history.ts';
import { createPolicy } from '../../src/create-policy.ts';
import { fakeWorld } from './fake-world.ts';

export const OWNER_TOKEN = 'owners';

/** A broker in a fake world behind its real server, with every route that the server has, as `GET /path`. */
export async function served(grid) {
  const world = fakeWorld();
  const { databasePath, directory } = world;
  const service = world.boot({
    grid,
    create: () => createPolicy('auto'),
    whatIfChoices: { policy: 'auto', policies: [] },
    readHistory: (task) => study({ ...task, databasePath, probeRoot: '/', flags: {} }),
  });
  const pages = join(directory, 'pages');
  mkdirSync(pages);
  writeFileSync(join(pages, 'index.html'), '');

  const routes = [];
  const listRoutes = ({ fastify }) =>
    fastify.addHook('onRoute', ({ method, url }) => {
      for (const each of [method].flat()) routes.push(`${each} ${url}`);
    });
  subscribe('fastify.initialization', listRoutes);
  const onFault = (error) => world.faults.push(error);
  const server = await createServer(world.broker, {
    token: OWNER_TOKEN,
    version: '1',
    pages,
    onFault,
    onStop: () => {},
  });
  unsubscribe('fastify.initialization', listRoutes);
  onTestFinished(() => server.close());

  /** Of an endless stream of events, the body is the first. */
  async function call(route, token, { params = {}, query, body, type = 'application/json' } = {}) {
    const [method, path] = route.split(' ');
    const reply = await server.inject({
      method,
      url: path.replace(/:(\w+)/g, (_, name) => params[name]) + (query ? `?${query}` : ''),
      headers: {
        ...(token && { authorization: `Bearer ${token}` }),
        ...(body !== undefined && { 'content-type': type }),
      },
      payload: body,
      payloadAsStream: true,
    });
    let text = '';
    for await (const chunk of reply.stream()) {
      text += chunk;
      if (reply.headers['content-type'] === 'text/event-stream') break;
    }
    return { status: reply.statusCode, text };
  }
  return { world, service, routes, call };
}
