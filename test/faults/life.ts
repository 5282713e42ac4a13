import { join } from 'node:path';
import { Broker } from '../../src/broker/broker.ts';
import { Store } from '../../src/broker/store/store.ts';
import { createPolicy } from '../../src/create-policy.ts';
import { SECOND_MS } from '../../src/model/units.ts';
import { brokerOptions } from '../support/fake-world.ts';
import { logTo } from '../support/log.ts';
import { driverFor } from './driver.ts';
import { OVERHEADS } from './scenario.ts';

/**
 * One broker process, from its start to its crash. The code of a dead one may run on to the end of
 * its call, but nothing that it does reaches the disk, a site or a user.
 */
export class Life {
  over = false;

  constructor(world) {
    const { timeline, machines, directory, grid, policy } = world;
    this.world = world;
    this.store = this.#openStore(join(directory, 'gridlark.db'));
    const create = () => createPolicy(policy);
    const open = (name, listener) => driverFor(machines.get(name), listener, this, world);
    this.broker = new Broker({
      ...brokerOptions(directory),
      store: this.store,
      grid,
      overheads: OVERHEADS,
      policy: { name: policy, create, work: async (input) => create().work(input) },
      clock: {
        now: () => timeline.nowMs + world.skewMs,
        after: (delayMs, action) => timeline.after(delayMs, () => this.over || action()),
      },
      openLocal: (listener) => open('here', listener),
      openRemote: ({ name }, listener) => open(name, listener),
      log: logTo((message) => timeline.note(`broker warns: ${message}`)),
      onFault: (error) => this.#explain(error),
    });
    this.service = this.broker.serviceFor(this.broker.owner);
  }

  /** As `serve` does, it hears from the sites before it takes requests. */
  async start() {
    await this.broker.firstContact();
    this.serving = true;
    await this.ask(() => this.broker.start());
  }

  /** Returns nothing if the user heard no answer, or an error. */
  async ask(request) {
    if (this.over || !this.serving) return undefined;
    try {
      const answer = await request(this.service);
      this.mayCrash('before it answers');
      return this.over ? undefined : answer;
    } catch (error) {
      if (!['unmeetable', 'bad-input'].includes(error.code)) this.#explain(error);
    }
  }

  mayCrash(when) {
    const { world } = this;
    if (this.over || !world.strikes('crash', world.crashOdds)) return;
    this.over = true;
    world.timeline.note(`broker crashes ${when}`);
    world.timeline.after(0, () => this.store.close());
    const downMs = world.strikes('downtime', 0.3) ? world.random.below(90 * SECOND_MS) : 0;
    const over = downMs > 0 ? world.outage('the broker stays down') : undefined;
    world.timeline.after(downMs, () => (over?.(), world.boot()));
  }

  #openStore(path) {
    const store = new Store(path);
    // No power is cut here, and waiting for the disk would take most of the time.
    store.database.pragma('synchronous = OFF');
    const changes = store.database.prepare('SELECT total_changes()').pluck();
    const transaction = store.transaction.bind(store);
    store.transaction = (change) => {
      const before = changes.get();
      const result = transaction(() => {
        const changed = change();
        this.mayCrash('before a commit');
        if (this.over) throw new Error('the process is dead');
        if (this.world.diskFull && changes.get() > before)
          throw Object.assign(new Error('the disk is full'), { code: 'SQLITE_FULL' });
        return changed;
      });
      if (!store.database.inTransaction && changes.get() > before)
        this.world.promises.observe(store, this.world);
      this.mayCrash('after a commit');
      return result;
    };
    return store;
  }

  #explain(error) {
    if (!this.over && error.code !== 'SQLITE_FULL') this.world.surprises.push(error.stack);
  }
}
