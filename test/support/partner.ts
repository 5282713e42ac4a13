import { user } from './cli.ts';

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
