import fc from 'fast-check';
import { Header } from 'tar';
import { mutatedText } from './mutants.ts';

/** An archive that says whatever its entries say. */
export function forged(...entries) {
  const blocks = entries.flatMap(({ text = '', ...fields }) => {
    const header = new Header({ type: 'File', mode: 0o644, size: text.length, ...fields });
    header.encode();
    return [header.block, Buffer.from(text.padEnd(Math.ceil(text.length / 512) * 512, '\0'))];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

const SOUND = [
  { type: 'Directory', path: 'data' },
  { path: 'data/one', text: '1'.repeat(600) },
];
const TYPES = 'File Directory Link SymbolicLink FIFO SparseFile NextFileHasLongPath ExtendedHeader';

const name = fc.oneof(fc.constantFrom('data', 'data/one', 'data/two'), mutatedText('data/one/x'));
const entry = fc.record(
  {
    path: name,
    type: fc.constantFrom(...TYPES.split(' ')),
    linkpath: name,
    size: fc.constantFrom(0, 1, 512, 2 ** 33),
    mode: fc.nat(0o7777),
    text: mutatedText('17 path=data/two\n10 size=3\n'),
  },
  { requiredKeys: ['path'] },
);

/** Few edits of the bytes get past a checksum, so most of these have sound headers that say odd things. */
export const mutatedArchives = fc.oneof(
  mutatedText(forged(...SOUND).toString('latin1')).map((text) => Buffer.from(text, 'latin1')),
  {
    arbitrary: fc.array(entry, { maxLength: 3 }).map((odd) => forged(...SOUND, ...odd)),
    weight: 3,
  },
);
