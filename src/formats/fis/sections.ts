/** The outline of a `.fis` file: `[Sections]` of `Key=value` lines, and a last one of rules. */
import { at, badInput } from '../../model/errors.ts';
import { parseInteger } from '../../model/units.ts';
import { suggest } from '../../model/words.ts';

export interface Line {
  readonly text: string;
  /** `line 12`, for messages. */
  readonly place: string;
}

export interface Section {
  readonly title: string;
  readonly place: string;
  readonly lines: Line[];
}

export function splitSections(text: string): Section[] {
  const sections: Section[] = [];
  for (const [index, raw] of text.split('\n').entries()) {
    const line = { text: raw.trim(), place: `line ${index + 1}` };
    if (/^($|[#%])/.test(line.text)) continue;
    const title = /^\[(\w+)\]$/.exec(line.text)?.[1];
    if (sections.length === 0 && title !== 'System')
      throw badInput(`${line.place}: this is not a .fis file, which begins with [System]`);
    if (title === undefined) sections.at(-1)!.lines.push(line);
    else sections.push({ title, place: line.place, lines: [] });
  }
  if (sections.length === 0) throw badInput('the file is empty; a .fis file begins with [System]');
  return sections;
}

/** The `Key=value` lines of a section. An error in a value names its line. */
export class Fields {
  private readonly values = new Map<string, Line>();

  constructor(private readonly section: Section) {
    for (const { text, place } of section.lines) {
      const [, key, value = ''] = /^(\w+)\s*=\s*(.*)$/.exec(text) ?? [];
      if (key === undefined) throw badInput(`${place}: write this line as Key=value`);
      if (this.values.has(key)) throw badInput(`${place}: ${key} is given twice; remove one`);
      this.values.set(key, { text: value.replace(/^'(.*)'$/, '$1'), place: `${place}: ${key}` });
    }
  }

  get keys(): string[] {
    return [...this.values.keys()];
  }

  /** A key that is not understood might change the answers, so it is refused and not skipped. */
  allowOnly(known: readonly string[]): void {
    for (const [key, { place }] of this.values)
      if (!known.includes(key)) throw badInput(`${place} is not supported; ${suggest(key, known)}`);
  }

  optional<T>(key: string, parse: (text: string) => T): T | undefined {
    const line = this.values.get(key);
    return line?.text ? at(line.place, () => parse(line.text)) : undefined;
  }

  required<T>(key: string, parse: (text: string) => T): T {
    const { place, title } = this.section;
    const value = this.optional(key, parse);
    if (value === undefined) throw badInput(`${place}: [${title}] has no ${key}; add it`);
    return value;
  }

  /** A count that disagrees with what follows is the only sign of a file that was cut short. */
  checkCount(key: string, found: number): void {
    this.required(key, (text) => {
      if (parseInteger(text) === found) return found;
      throw badInput(`it says ${text}, but the file has ${found}; correct one or the other`);
    });
  }
}

/** A parser for the name of an entry in a table. */
export function nameIn<Name extends string>(table: Readonly<Record<Name, unknown>>) {
  const names = Object.keys(table) as Name[];
  return (text: string): Name => {
    const name = names.find((known) => known === text.toLowerCase());
    if (name === undefined)
      throw badInput(`"${text}" is not supported here; ${suggest(text, names)}`);
    return name;
  };
}
