import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { Broker } from '../../src/broker/broker.ts';
import { quoteOnCopy } from '../../src/broker/submission/quote-on-copy.ts';
import { splitBody } from '../../src/broker/http/bodies.ts';
import { Store } from '../../src/broker/store/store.ts';
import { createPolicy } from '../../src/create-policy.ts';
import { gridOf } from './builders.ts';
import { logTo } from './log.ts';
import { scratch } from './scratch.ts';

/** The options that have nothing to do with time, sites or the store. */
export const brokerOptions = (directory) => ({
  logDirectory: directory,
  forwardedDirectory: join(directory, 'forwarded'),
  mostInputBytes: 2 ** 20,
  rateSite: ([speed, backlog]) => [speed * (1 - backlog)],
  owner: 'owner',
  directory,
  environment: {},
  probeRoot: '/',
  historyFiles: new Map(),
  readsAccounting: true,
  localLoad: () => 0,
  splitBody: async (task) => splitBody(task),
});

/** The real broker on real SQLite, with a clock and sites that the test drives. */
export function fakeWorld() {
  const directory = scratch();
  const timers = new Set();
  let closeLast;
  onTestFinished(() => closeLast?.());

  function openSite(listener) {
    world.listener = listener;
    return {
      start: (launch) => world.launches.push(launch),
      startSeries: (leader, followers) => world.launches.push(leader, ...followers),
      recover: ({ tag }) => world.recoveries.push(tag),
      stop: (tag) => world.stops.push(tag),
      abandon: (tag) => world.abandoned.push(tag),
      withdraw: (tag) => world.withdrawn.push(tag),
      forget: async (tag) => world.forgotten.push(tag),
      caughtUp: async () => {},
      close() {},
      ...world.driverExtras,
    };
  }

  const world = {
    nowMs: 1e12,
    directory,
    databasePath: join(directory, 'gridlark.db'),
    launches: [],
    stops: [],
    recoveries: [],
    abandoned: [],
    withdrawn: [],
    forgotten: [],
    faults: [],
    warnings: [],
    store: undefined,
    broker: undefined,
    listener: undefined,
    /** More methods for the drivers, such as `offer`. */
    driverExtras: {},

    /** Starts a broker, in place of any earlier one, and returns the owner's service. */
    boot({ grid = gridOf(1), create = () => createPolicy('easy'), ...more } = {}) {
      closeLast?.();
      const store = (world.store = new Store(world.databasePath));
      const broker = new Broker({
        ...brokerOptions(directory),
        store,
        grid,
        policy: { name: 'test', create, work: async (input) => create().work(input) },
        overheads: { launchMs: 0, graceMs: 0 },
        clock: {
          now: () => world.nowMs,
          after(delayMs, action) {
            const timer = { atMs: world.nowMs + delayMs, action };
            timers.add(timer);
            // The slices of a long request follow one another with no time passing.
            if (delayMs <= 0) setImmediate(() => timers.delete(timer) && action());
            return () => timers.delete(timer);
          },
        },
        openLocal: openSite,
        openRemote: (_site, siteListener) => openSite(siteListener),
        quoteOnCopy: async (task) => {
          const snapshot = store.snapshot();
          onTestFinished(() => snapshot.close());
          return quoteOnCopy(structuredClone(task), create(), snapshot);
        },
        log: logTo((message) => world.warnings.push(message)),
        onFault: (error) => world.faults.push(error),
        ...more,
      });
      closeLast = () => (broker.close(), store.close());
      broker.start();
      world.broker = broker;
      return broker.serviceFor(broker.owner);
    },

    advance(ms) {
      world.nowMs += ms;
      for (const timer of [...timers])
        if (timer.atMs <= world.nowMs && timers.delete(timer)) timer.action();
    },

    /** Ends the nth launch, counting from 0. */
    end(index, report = { how: 'exited', exitCode: 0 }) {
      world.listener.onEnd(world.launches[index].tag, report);
      world.advance(0);
    },
  };
  return world;
}
