/** MATLAB's `.fis` format for fuzzy inference systems, which Octave and fuzzylite also write. */
import { SET_DEFUZZIFIERS, VALUE_DEFUZZIFIERS } from '../methods/fuzzy/defuzzifiers.ts';
import { CONJUNCTIONS, DISJUNCTIONS } from '../methods/fuzzy/operators.ts';
import type { FuzzySystem } from '../methods/fuzzy/system.ts';
import { at, badInput } from '../model/errors.ts';
import { formatRule, parseRule } from './fis/rules.ts';
import { Fields, nameIn, splitSections, type Section } from './fis/sections.ts';
import { formatVariable, parseFormula, parseSet, parseVariable } from './fis/variables.ts';
import { readFileAs } from './text.ts';

const SYSTEM_KEYS = [
  ...['Name', 'Type', 'Version', 'NumInputs', 'NumOutputs', 'NumRules'],
  ...['AndMethod', 'OrMethod', 'ImpMethod', 'AggMethod', 'DefuzzMethod'],
];

export function readFis(path: string): FuzzySystem {
  return readFileAs(path, parseFis);
}

export function parseFis(text: string): FuzzySystem {
  const [head, ...body] = splitSections(text);
  const sections = sortSections(body);
  const fields = new Fields(head!);
  fields.allowOnly(SYSTEM_KEYS);
  fields.checkCount('NumInputs', sections.inputs.length);
  fields.checkCount('NumOutputs', sections.outputs.length);
  fields.checkCount('NumRules', sections.rules.length);
  if (sections.inputs.length === 0 || sections.outputs.length === 0)
    throw badInput('a system needs at least an [Input1] and an [Output1]');

  const inputs = sections.inputs.map((section) => parseVariable(section, parseSet));
  const system = {
    name: fields.optional('Name', String) ?? '',
    and: fields.optional('AndMethod', nameIn(CONJUNCTIONS)) ?? 'min',
    or: fields.optional('OrMethod', nameIn(DISJUNCTIONS)) ?? 'max',
    inputs,
    ...fields.required('Type', (type) => TYPES[nameIn(TYPES)(type)])(
      fields,
      sections.outputs,
      inputs.length,
    ),
  };
  const rules = sections.rules.map((line) => at(line.place, () => parseRule(line.text, system)));
  return { ...system, rules };
}

/** The parts in which the two types of system differ. */
const TYPES = {
  mamdani: (fields: Fields, outputs: readonly Section[]) => ({
    type: 'mamdani' as const,
    implication: fields.optional('ImpMethod', nameIn(CONJUNCTIONS)) ?? 'min',
    aggregation: fields.optional('AggMethod', nameIn(DISJUNCTIONS)) ?? 'max',
    defuzzifier: fields.required('DefuzzMethod', nameIn(SET_DEFUZZIFIERS)),
    outputs: outputs.map((section) => parseVariable(section, parseSet)),
  }),
  // Whatever ImpMethod and AggMethod say, a Sugeno system multiplies and adds.
  sugeno: (fields: Fields, outputs: readonly Section[], inputs: number) => ({
    type: 'sugeno' as const,
    defuzzifier: fields.required('DefuzzMethod', nameIn(VALUE_DEFUZZIFIERS)),
    outputs: outputs.map((section) => parseVariable(section, (text) => parseFormula(text, inputs))),
  }),
};

/** Rules refer to variables by position, so the sections must be numbered in order. */
function sortSections(body: readonly Section[]) {
  const inputs: Section[] = [];
  const outputs: Section[] = [];
  const rules: Section[] = [];
  for (const section of body) {
    const [input, output] = [`Input${inputs.length + 1}`, `Output${outputs.length + 1}`];
    if (section.title === input) inputs.push(section);
    else if (section.title === output) outputs.push(section);
    else if (section.title === 'Rules') rules.push(section);
    else {
      const expected = `[${input}], [${output}] or [Rules]`;
      throw badInput(`${section.place}: expected ${expected}, not [${section.title}]`);
    }
  }
  return { inputs, outputs, rules: rules.flatMap((section) => section.lines) };
}

export function formatFis(system: FuzzySystem): string {
  const { inputs, outputs, rules } = system;
  const sections = [
    [
      '[System]',
      `Name='${system.name}'`,
      `Type='${system.type}'`,
      'Version=2.0',
      `NumInputs=${inputs.length}`,
      `NumOutputs=${outputs.length}`,
      `NumRules=${rules.length}`,
      `AndMethod='${system.and}'`,
      `OrMethod='${system.or}'`,
      `ImpMethod='${system.type === 'mamdani' ? system.implication : 'prod'}'`,
      `AggMethod='${system.type === 'mamdani' ? system.aggregation : 'sum'}'`,
      `DefuzzMethod='${system.defuzzifier}'`,
    ],
    ...inputs.map((input, index) => formatVariable(`Input${index + 1}`, input)),
    ...outputs.map((output, index) => formatVariable(`Output${index + 1}`, output)),
    ['[Rules]', ...rules.map((rule) => formatRule(rule, system))],
  ];
  return sections.map((lines) => `${lines.join('\n')}\n`).join('\n');
}
