// A segmented sieve of Eratosthenes, in three steps that pass their results through files.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const LIMIT = 1e9;
const PIECES = 10;
const KNOWN_COUNT = 50_847_534;
const WINDOW = 250_000; // fits in a CPU's cache

const [step, directory, piece] = process.argv.slice(2);
const read = (name) => JSON.parse(readFileSync(join(directory, name), 'utf8'));
const write = (name, value) => writeFileSync(join(directory, name), JSON.stringify(value));

function countPrimes(from, to, basePrimes) {
  const composite = new Uint8Array(to - from);
  for (const prime of basePrimes) {
    const first = Math.max(prime * prime, Math.ceil(from / prime) * prime);
    for (let at = first - from; at < composite.length; at += prime) composite[at] = 1;
  }
  let count = 0;
  for (let at = Math.max(0, 2 - from); at < composite.length; at++) count += 1 - composite[at];
  return count;
}

if (step === 'base') {
  const primes = [];
  for (let n = 2; n * n < LIMIT; n++) if (primes.every((prime) => n % prime)) primes.push(n);
  mkdirSync(directory, { recursive: true });
  write('base.json', primes);
} else if (step === 'sieve') {
  const basePrimes = read('base.json');
  const start = (Number(piece) * LIMIT) / PIECES;
  let count = 0;
  for (let from = start; from < start + LIMIT / PIECES; from += WINDOW) {
    count += countPrimes(from, from + WINDOW, basePrimes);
  }
  write(`piece-${piece}.json`, count);
} else {
  let total = 0;
  for (let index = 0; index < PIECES; index++) total += read(`piece-${index}.json`);
  console.log(`There are ${total} primes below ${LIMIT}.`);
  if (total !== KNOWN_COUNT) throw new Error(`the known count is ${KNOWN_COUNT}`);
}
