import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';

export const fixturePath = (name) => resolve('test/fixtures', name);

/** A fixture says `/fixture` for the directory in which it was made. */
export const fixtureText = (name, directory = '/fixture') =>
  readFileSync(fixturePath(name), 'utf8').replaceAll('/fixture', directory);

export const fixture = (name, directory) => JSON.parse(fixtureText(name, directory));

/** Each entry is a file's text, `{ link }`, or `{}` for a directory. */
export function unpack(entries, directory) {
  for (const [name, entry] of Object.entries(entries)) {
    const path = join(directory, name);
    if (typeof entry === 'string') writeFileSync(path, entry);
    else if (entry.link) symlinkSync(entry.link, path);
    else mkdirSync(path);
  }
}
