/** The `[Input1]` and `[Output1]` sections of a `.fis` file. */
import { SHAPES } from '../../methods/fuzzy/shapes.ts';
import type { Formula, FuzzySet, Variable } from '../../methods/fuzzy/system.ts';
import { badInput } from '../../model/errors.ts';
import { parseBoolean, parseNumber } from '../../model/units.ts';
import { plural } from '../../model/words.ts';
import { Fields, nameIn, type Section } from './sections.ts';

const FUZZYLITE_KEYS = ['Enabled', 'Default', 'LockRange', 'LockPrevious'];

export function parseVariable<Term>(
  section: Section,
  parseTerm: (text: string) => Term,
): Variable<Term> {
  const fields = new Fields(section);
  const termKeys = fields.keys
    .filter((key) => /^MF\d+$/.test(key))
    .map((_, index) => `MF${index + 1}`);
  const terms = termKeys.map((key) => fields.required(key, parseTerm));
  fields.allowOnly(['Name', 'Range', 'NumMFs', ...FUZZYLITE_KEYS, ...termKeys]);
  if (
    fields.optional('LockPrevious', parseBoolean) ||
    fields.optional('Enabled', parseBoolean) === false
  )
    throw badInput(`${section.place}: LockPrevious=1 and Enabled=0 are not supported; remove them`);
  fields.checkCount('NumMFs', terms.length);
  return {
    name: fields.optional('Name', String) ?? section.title,
    range: fields.required('Range', parseRange),
    terms,
    clamped: fields.optional('LockRange', parseBoolean),
    fallback: fields.optional('Default', (text) =>
      text === 'nan' ? undefined : parseNumber(text),
    ),
  };
}

export function parseSet(text: string): FuzzySet {
  const term = splitTerm(text);
  const shape = nameIn(SHAPES)(term.shape);
  const { parameters: names, requires } = SHAPES[shape];
  const parameters = term.parameters.slice(0, names.length);
  // Early releases of MATLAB pad every list with zeros, to four numbers.
  const padded = term.parameters.length === 4 && !term.parameters.slice(names.length).some(Boolean);
  const usage = `${shape} takes [${names.join(' ')}]`;
  if (term.parameters.length !== names.length && !padded)
    throw badInput(`${usage}, but this has ${plural(term.parameters.length, 'number')}`);
  if (requires && !requires[1](...parameters)) throw badInput(`${usage}, ${requires[0]}`);
  return { name: term.name, shape, parameters };
}

export function parseFormula(text: string, inputs: number): Formula {
  const term = splitTerm(text);
  const lengths = { constant: 1, linear: inputs + 1 };
  const shape = nameIn(lengths)(term.shape);
  if (term.parameters.length === lengths[shape]) return { ...term, shape };
  throw badInput(
    `${shape} takes ${plural(lengths[shape], 'number')}, but this has ${term.parameters.length}`,
  );
}

export function formatVariable(title: string, variable: Variable): string[] {
  const { name, range, terms, clamped, fallback } = variable;
  return [
    `[${title}]`,
    `Name='${name}'`,
    `Range=[${range.join(' ')}]`,
    ...(clamped ? ['LockRange=1'] : []),
    ...(fallback === undefined ? [] : [`Default=${fallback}`]),
    `NumMFs=${terms.length}`,
    ...terms.map(
      (term, index) =>
        `MF${index + 1}='${term.name}':'${term.shape}',[${term.parameters.join(' ')}]`,
    ),
  ];
}

function splitTerm(text: string): { name: string; shape: string; parameters: number[] } {
  const [, name, shape = '', list = ''] = /^'(.*)'\s*:\s*'(\w+)'\s*,\s*(.*)$/.exec(text) ?? [];
  if (name === undefined) throw badInput(`write it like 'low':'trimf',[0 0 0.5]`);
  return { name, shape, parameters: parseList(list) };
}

function parseRange(text: string): [number, number] {
  const [low, high, ...rest] = parseList(text);
  if (low === undefined || high === undefined || rest.length > 0 || low > high)
    throw badInput('write it as two numbers, the lower first, like [0 1]');
  return [low, high];
}

function parseList(text: string): number[] {
  const list = /^\[(.*)\]$/.exec(text)?.[1]?.trim();
  if (list === undefined) throw badInput('put the numbers in square brackets, like [0 1]');
  // One separator throughout, so that a decimal comma is refused and not read as two numbers.
  return list.split(/\d\s+[-+.\d]/.test(list) ? /\s+/ : /\s*,\s*/).map(parseNumber);
}
