import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Random } from '../../src/methods/random.ts';
import { HOUR_MS, MINUTE_MS, SECOND_MS } from '../../src/model/units.ts';
import { violations } from './invariants.ts';
import { Life } from './life.ts';
import { Machine } from './machine.ts';
import { Promises } from './promises.ts';
import { BUSY_MS, REPORT_EVERY_MS, scenario } from './scenario.ts';
import { Timeline } from './timeline.ts';

/** Runs the real broker through one seed's faults, lets all settle, and checks the invariants. */
export async function simulateFaults(seed) {
  const directory = mkdtempSync(join(tmpdir(), 'gridlark-faults-'));
  const world = new World(seed, directory);
  try {
    await world.run();
    return { violations: violations(world), trace: world.timeline.trace };
  } finally {
    world.life.store.close();
    rmSync(directory, { recursive: true });
  }
}

class World {
  timeline = new Timeline();
  /** How far the broker's clock is from the truth. */
  skewMs = 0;
  clockWentBack = false;
  diskFull = false;
  noRoomForOutputs = false;
  cutOff = new Set();
  promises = new Promises(this.timeline);
  /** What users were told. */
  receipts = [];
  cancels = [];
  /** The attempts that sites were told to start. */
  starts = [];
  /** Errors that no injected fault accounts for. */
  surprises = [];

  constructor(seed, directory) {
    const random = new Random(seed);
    Object.assign(this, { random, directory, ...scenario(random, seed) });
    this.machines = new Map(
      this.grid.sites.map((site) => [site.name, new Machine(site, this.timeline, random)]),
    );
    for (const machine of this.machines.values())
      machine.refuses = (id) => {
        if (machine.site.kind === 'local' || !this.strikes('refusal', 0.1)) return false;
        this.promises.onSetback(id);
        return true;
      };
  }

  async run() {
    const { timeline } = this;
    timeline.note(`${this.policy}; faults: ${[...this.faults]}; ${JSON.stringify(this.grid)}`);
    this.boot();
    for (const each of this.requests) timeline.after(each.atMs, () => this.#submit(each));
    timeline.every(20_000, () => this.#upset());
    await timeline.run(BUSY_MS + MINUTE_MS);
    this.faults = new Set();
    await timeline.run(HOUR_MS, () => this.#isIdle());
  }

  boot() {
    this.life = new Life(this);
    void this.life.start();
  }

  strikes(fault, odds) {
    return this.faults.has(fault) && this.random.next() < odds;
  }

  /** Notes that no job can start at the site, or at any. Returns a function to call when that is over. */
  outage(what, site, manner) {
    this.timeline.note(what);
    return this.promises.onOutage(site, manner);
  }

  async #submit({ request, deadlineInMs, waitsForAnother, cancelInMs }) {
    const { timeline, receipts } = this;
    const deadline =
      deadlineInMs && new Date(timeline.nowMs + this.skewMs + deadlineInMs).toISOString();
    const after = waitsForAnother && receipts.length > 0 ? [this.random.pick(receipts).id] : [];
    const receipt = await this.life.ask((service) =>
      service.submit({ ...request, deadline, after }),
    );
    if (!receipt) return;
    const { id, promise } = receipt;
    timeline.note(
      `user has job ${id}, ${promise}: ${JSON.stringify({ ...request, after, deadline: receipt.deadline })}`,
    );
    receipts.push({ ...receipt, request });
    if (cancelInMs === undefined) return;
    timeline.after(cancelInMs, async () => {
      timeline.note(`user cancels ${id}`);
      const cancel = { id, heard: false };
      this.cancels.push(cancel);
      cancel.heard = Boolean(await this.life.ask((service) => service.cancel([id])));
      cancel.starts = this.starts.length;
    });
  }

  #upset() {
    const { timeline, random } = this;
    const { name, kind } = random.pick(this.grid.sites);
    const machine = this.machines.get(name);
    const forAWhile = (what, set, over, durationMs = random.below(2 * MINUTE_MS)) => {
      set(true);
      timeline.after(durationMs, () => (timeline.note(`no longer: ${what}`), set(false), over?.()));
    };
    const cutOff = (site, durationMs) => {
      const what = `${site} is cut off`;
      const set = (on) => this.cutOff[on ? 'add' : 'delete'](site);
      forAWhile(what, set, this.outage(what, site), durationMs);
    };
    if (kind !== 'local' && this.strikes('partition', 0.2)) cutOff(name);
    // Just as a report is due, so that one contact fails.
    if (this.strikes('blink', 0.3))
      timeline.after(REPORT_EVERY_MS - SECOND_MS / 2, () => cutOff('box', SECOND_MS));
    if (this.strikes('disk', 0.1))
      forAWhile('the disk is full', (on) => (this.diskFull = on), this.outage('the disk is full'));
    if (kind !== 'local' && !machine.broken && this.strikes('setup', 0.2))
      this.#breakSetup(machine);
    if (this.strikes('delivery', 0.1)) {
      timeline.note('there is no room for outputs');
      forAWhile('there is no room for outputs', (on) => (this.noRoomForOutputs = on));
    }
    if (this.strikes('reboot', 0.1)) {
      timeline.note(`${name} reboots`);
      for (const id of machine.reboot()) this.promises.onSetback(id);
    }
    if (this.strikes('clock', 0.1)) {
      const jumpMs = Math.round(random.between(-1, 1) * random.pick([5000, 10 * MINUTE_MS]));
      this.skewMs += jumpMs;
      this.clockWentBack ||= jumpMs < 0;
      timeline.note(`the clock jumps to ${this.skewMs} ms from the truth`);
      this.promises.onClockJump();
    }
  }

  /** The broker cannot know of the repair until it tries the site again, so the outage lasts until a job begins. */
  #breakSetup(machine) {
    const { name } = machine.site;
    const over = this.outage(`the setup of ${name} fails`, name, { silent: false });
    machine.broken = true;
    this.timeline.after(this.random.below(2 * MINUTE_MS), () => {
      this.timeline.note(`the setup of ${name} is repaired`);
      const earlier = machine.onBegin;
      machine.broken = false;
      machine.onBegin = () => (earlier?.(), over());
    });
  }

  #isIdle() {
    const { store, serving, over } = this.life;
    return (
      serving &&
      !over &&
      [...this.machines.values()].every(({ attempts }) => attempts.size === 0) &&
      store.countJobs({ unfinished: true }) === 0
    );
  }
}
