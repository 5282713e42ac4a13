import fc from 'fast-check';
import { expect, test } from 'vitest';
import { GridlarkError } from '../model/errors.ts';
import { allocationOf } from './allocation.ts';
import { overridden, scriptNeeds } from './needs.ts';

const some = (fields) => fc.record(fields, { requiredKeys: [] });
const count = fc.integer({ min: 1, max: 6 });
const NAMES =
  `nodes ntasks ntasks-per-node cpus-per-task cpus-per-gpu gpus gpus-per-node gpus-per-task mem
  mem-per-cpu mem-per-gpu`.split(/\s+/);
const options = fc.dictionary(fc.constantFrom(...NAMES), count.map(String), { maxKeys: 4 });
const flags = some({
  nodes: count,
  cpus: count.map((each) => 60 * each),
  gpus: count.map((each) => 6 * each),
  memoryBytes: count.map((each) => 60 * each * 2 ** 20),
});

test('after any retries, Slurm is asked for what the job was last planned with', () => {
  fc.assert(
    fc.property(options, fc.array(flags, { minLength: 1, maxLength: 3 }), (written, changes) => {
      let needs = {};
      try {
        for (const change of changes) needs = scriptNeeds(overridden(written, needs), change);
      } catch (error) {
        fc.pre(!(error instanceof GridlarkError));
        throw error;
      }
      const asked = allocationOf(overridden(written, needs));
      expect([asked.nodes, asked.gpus]).toEqual([needs.nodes, needs.gpus]);
      // Tasks share whole CPUs, and nodes whole mebibytes.
      expect(needs.cpus - asked.cpus).toSatisfy(
        (spare) => spare >= 0 && spare < asked.layout.tasks,
      );
      expect((asked.memoryBytes - needs.memoryBytes) / 2 ** 20).toSatisfy(
        (more) => more >= 0 && more < needs.nodes,
      );
    }),
    { numRuns: 3000, seed: 1 },
  );
});
