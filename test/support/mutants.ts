/** Input that is nearly right, which gets further into a parser than noise does. */
import fc from 'fast-check';
import { expect } from 'vitest';
import { GridlarkError } from '../../src/model/errors.ts';

const AWKWARD_WORDS = [
  ...'\n\t ,;|:"\'\\#%&*-.=[]{}\0é',
  ...['', '0', '-1', '1e999', 'NaN', '9'.repeat(400), '__proto__', 'constructor'],
  ...['\uFEFF', '!!set', '../'],
];

const AWKWARD_VALUES = [
  ...[undefined, null, true, false, [], {}, [null], '', '\ud800'],
  ...[0, 1, -1, 0.5, 1e-300, 2 ** 31, 1e11, 1e14, Number.MAX_SAFE_INTEGER, 1e300, -1e300],
  ...['0000-01-01T00:00:00+23:59', '9999-12-31T23:59:59-23:59'],
];

/** Replaces up to four stretches of the sample, each with an awkward word or another part of the sample. */
export function mutatedText(sample) {
  const place = fc.nat(sample.length);
  const piece = fc.oneof(
    { arbitrary: fc.constantFrom(...AWKWARD_WORDS), weight: 3 },
    fc.tuple(place, fc.nat(60)).map(([at, length]) => sample.slice(at, at + length)),
  );
  const edit = fc.tuple(fc.noBias(place), fc.oneof(fc.nat(2), fc.nat(30)), piece);
  const edited = fc
    .array(edit, { minLength: 1, maxLength: 4 })
    .map((edits) =>
      edits.reduce(
        (text, [at, cut, put]) => text.slice(0, at) + put + text.slice(at + cut),
        sample,
      ),
    );
  return fc.oneof({ arbitrary: edited, weight: 9 }, fc.string({ unit: 'binary' }));
}

/** Changes up to three values in the sample. Most keep their type, so that a schema lets them through. */
export function mutatedValue(sample) {
  const edits = placesIn(sample).map(([path, old]) => {
    const alike = AWKWARD_VALUES.filter((value) => typeof value === typeof old);
    const others = [fc.constantFrom(...AWKWARD_VALUES), fc.constantFrom(...alike)];
    if (typeof old === 'string') others.push(mutatedText(old));
    if (typeof old === 'number') others.push(fc.constantFrom(...alike));
    if (Array.isArray(old)) others.push(fc.constant([...old, ...old]));
    return fc.tuple(fc.constant(path), fc.oneof(...others));
  });
  return fc
    .array(fc.noBias(fc.oneof(...edits)), { minLength: 1, maxLength: 3 })
    .map((some) => some.reduce((value, edit) => replaced(value, ...edit), sample));
}

/** As text: half of them are still JSON. */
export const mutatedJson = (sample) =>
  fc.oneof(
    mutatedText(JSON.stringify(sample)),
    mutatedValue(sample).map((value) => JSON.stringify(value) ?? ''),
  );

const isNested = (value) => typeof value === 'object' && value !== null;

/** The first items of a list stand for the rest. */
function placesIn(value, path = []) {
  const parts = Array.isArray(value) ? value.slice(0, 3) : isNested(value) ? value : {};
  const within = Object.entries(parts).flatMap(([key, part]) => placesIn(part, [...path, key]));
  return [[path, value], ...within];
}

function replaced(value, [key, ...rest], put) {
  if (key === undefined) return put;
  if (!isNested(value)) return value;
  const copy = Array.isArray(value) ? [...value] : { ...value };
  return Object.assign(copy, { [key]: replaced(value[key], rest, put) });
}

/** GRIDLARK_MUTANTS sets how many are tried in place of `runs`. */
export function forEachMutant(mutants, runs, check) {
  const property = fc.asyncProperty(mutants, async (mutant) => void (await check(mutant)));
  return fc.assert(property, { seed: 1, numRuns: Number(process.env.GRIDLARK_MUTANTS ?? runs) });
}

export async function expectResultOrClearError(read) {
  const refuseNaN = (key, value) => (Number.isNaN(value) ? expect.fail(`${key} is NaN`) : value);
  try {
    JSON.stringify(await read(), refuseNaN);
  } catch (error) {
    if (!(error instanceof GridlarkError)) throw error;
  }
}
