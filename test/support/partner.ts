import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { user } from './cli.ts';
import { scratch } from './scratch.ts';

const LAB = { name: 'lab', allow: ['sender'], pools: [{ name: 'main', cpus: 4 }] };

/**
 * A real broker on loopback, with the member `sender`. `reach` is for a site of kind `peer`. It lasts
 * for one test, so call this in the test or in `beforeEach`.
 */
export async function partner({ sites = [LAB], flags = [], owner = user() } = {}) {
  owner.write('grid.yaml', JSON.stringify({ sites }));
  const serve = (...more) => owner.serve('--grid', 'grid.yaml', ...flags, ...more);
  let broker = await serve();
  const { url } = broker;
  owner.write('sender.token', await owner.ok('member', 'add', 'sender'));
  return {
    owner,
    reach: { url, tokenFile: owner.path('sender.token') },
    kill: (signal) => broker.kill(signal),
    /** After a kill: starts it again at the same address. */
    revive: async () => (broker = await serve('--port', new URL(url).port)),
  };
}

export const partnerRoute = (url) => /partner\/(\w+)/.exec(url)[1];

/** Resolves with a `reach`. Each route gives an answer's body, or nothing for no answer at all. */
export async function mockPartner(routes) {
  const server = createServer(async (request, response) => {
    const body = await json(request).catch(() => undefined);
    const answer = routes[partnerRoute(request.url)](body, response);
    if (answer !== undefined)
      response.end(typeof answer === 'string' ? answer : JSON.stringify(answer));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const tokenFile = join(scratch(), 'token');
  writeFileSync(tokenFile, 'token');
  return { url: `http://127.0.0.1:${server.address().port}`, tokenFile };
}
