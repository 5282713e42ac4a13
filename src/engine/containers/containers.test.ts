import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Entry } from '../state/entry.ts';
import { eligiblePools } from '../refusals/filters.ts';
import { JobQueue } from '../state/queue.ts';
import { RunningList } from '../state/running.ts';
import { JobMap } from './job-map.ts';
import { SortedList } from './sorted-list.ts';
import { State } from '../state/state.ts';
import { Timeline } from '../reservations/timeline.ts';

const int = (min, max) => fc.integer({ min, max });
const check = (...property) => fc.assert(fc.property(...property), { seed: 1 });
const need = fc.record({ cpus: int(1, 4), memoryBytes: int(0, 4), gpus: int(0, 1) });
const many = (item) => fc.array(item, { minLength: 300, maxLength: 600 });

test('a timeline finds the same start as trying every instant', () => {
  const capacity = { cpus: 6, memoryBytes: 6, gpus: 2 };
  const booking = fc.record({ need, from: int(0, 30), length: int(1, 10), released: fc.boolean() });
  check(
    fc.array(booking, { maxLength: 25, size: 'max' }),
    need,
    int(1, 10),
    int(0, 30),
    (bookings, wanted, length, from) => {
      const timeline = Timeline.constant(capacity);
      for (const b of bookings) timeline.take(b.need, b.from, b.from + b.length);
      const untouched = timeline.copy();
      for (const b of bookings) if (b.released) timeline.release(b.need, b.from, b.from + b.length);
      timeline.forgetBefore(from);

      const firstFit = (taken) => {
        const fitsAt = (t) =>
          Object.keys(capacity).every(
            (field) =>
              taken
                .filter((b) => b.from <= t && t < b.from + b.length)
                .reduce((sum, b) => sum + b.need[field], wanted[field]) <= capacity[field],
          );
        let start = from;
        while (!Array.from({ length }, (_, offset) => start + offset).every(fitsAt)) start++;
        return start;
      };
      const expected = firstFit(bookings.filter((b) => !b.released));
      expect(timeline.earliestStart(wanted, length, from)).toBe(expected);
      expect(timeline.fits(wanted, from, from + length)).toBe(expected === from);
      expect(untouched.earliestStart(wanted, length, from)).toBe(firstFit(bookings));
    },
  );
});

test('a deep queue skips only jobs that fail the test', () => {
  const row = fc.record({
    cpus: int(1, 500),
    limitMs: int(1, 500),
    priority: int(0, 3),
    leaves: fc.boolean(),
  });
  check(many(row), int(1, 30), int(1, 30), (rows, cpus, estimateMs) => {
    const order = (a, b) => b.priority - a.priority || a.sequence - b.sequence;
    const queue = new JobQueue(order);
    const jobs = rows.map(
      (spec, index) => new Entry({ ...spec, id: String(index), submitMs: 0 }, index),
    );
    const small = (demand) => demand.cpus <= cpus || demand.estimateMs <= estimateMs;
    for (const job of jobs) {
      queue.add(job);
      queue.next(undefined, small);
    }
    for (const job of jobs) if (rows[job.sequence].leaves) queue.delete(job);

    const found = [];
    for (let job = queue.next(undefined, small); job; job = queue.next(job, small)) {
      found.push(job.id);
      queue.delete(job);
    }
    const expected = jobs.filter((job) => !rows[job.sequence].leaves && small(job)).sort(order);
    expect(found).toEqual(expected.map((job) => job.id));
  });
});

test('many running jobs leave room at the same moment as a plain count says', () => {
  check(many(int(1, 200)), int(1, 700), (ends, cpus) => {
    const running = new RunningList();
    ends.forEach((expectedEndMs, sequence) =>
      running.add({ expectedEndMs, job: { sequence }, held: { cpus: 1, memoryBytes: 0, gpus: 0 } }),
    );
    const room = running.firstRoom(
      { cpus, memoryBytes: 0, gpus: 0 },
      { cpus: 0, memoryBytes: 0, gpus: 0 },
      0,
    );
    const atMs = ends.toSorted((a, b) => a - b)[cpus - 1];
    expect(room?.atMs).toBe(atMs);
    expect(room?.spare.cpus).toBe(atMs && ends.filter((end) => end <= atMs).length - cpus);
  });
});

test('a snapshot stays as it was, whatever becomes of its list', () => {
  check(many(int(0, 2000)), many(int(0, 2000)), (first, later) => {
    const list = new SortedList((a, b) => a - b);
    const members = new Set();
    const taken = [];
    for (const [step, item] of [...first, ...later, ...first].entries()) {
      if (step % 300 === 0) taken.push([list.snapshot(), [...members].sort((a, b) => a - b)]);
      if (members.delete(item)) list.delete(item);
      else if (members.add(item)) list.add(item);
    }
    for (const [snapshot, items] of taken) {
      expect([...snapshot]).toEqual(items);
      expect(items.map((_, position) => snapshot.at(position))).toEqual(items);
      expect(items.map((item) => snapshot.indexOf(item))).toEqual([...items.keys()]);
      expect([snapshot.at(snapshot.length), snapshot.indexOf(-1)]).toEqual([undefined, -1]);
    }
  });
});

test('a job has its own pools, however like the last job it is', () => {
  const site = (name, pool, rest) => ({ name, pools: [{ name: 'p', cpus: 4, ...pool }], ...rest });
  const sites = [
    site('a', { memoryBytes: 1, gpus: 1 }),
    site('b', { features: ['fast'] }, { allow: ['ann', '@lab'] }),
    site('c', { maxTimeMs: 5, node: { cpus: 1 } }),
    site('d', { maxCpusPerUser: 1 }),
    site('e', {}, { price: 1e9 }),
  ];
  const differences = {
    site: 'a',
    user: 'ann',
    groups: ['lab'],
    barred: [{ site: 'a', reason: 'it is far' }],
    cpus: 1,
    memoryBytes: 2,
    gpus: 1,
    nodes: 1,
    features: ['fast'],
    limitMs: 10,
    budget: 0.001,
  };
  const plain = { id: '1', submitMs: 0, cpus: 2, limitMs: 1 };
  const state = new State({ sites }, () => 0, { launchMs: 0, graceMs: 0 });
  for (const [field, value] of Object.entries(differences)) {
    const jobs = [plain, { ...plain, [field]: value }, plain].map((spec) => state.draft(spec));
    expect(jobs[1].pools, field).not.toBe(jobs[0].pools);
    for (const job of jobs) expect([...job.pools], field).toEqual(eligiblePools(job, state.pools));
  }
});

test('a job map holds what a built-in map would, even for jobs with the same sequence number', () => {
  const jobs = [0, 0, 1, 4096, 65_536, 1_000_000].map((sequence) => ({ sequence }));
  check(fc.array(fc.tuple(fc.constantFrom(...jobs), fc.option(int(0, 9)))), (changes) => {
    const [map, expected] = [new JobMap(), new Map()];
    for (const [job, value] of changes) {
      for (const each of [map, expected]) {
        if (value === null) each.delete(job);
        else each.set(job, value);
      }
    }
    expect(map.size).toBe(expected.size);
    expect(jobs.map((job) => map.get(job))).toEqual(jobs.map((job) => expected.get(job)));
    expect(new Map(map)).toEqual(expected);
  });
});
