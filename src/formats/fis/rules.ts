/**
 * The lines of a `.fis` file's `[Rules]`, such as `1 -2 0, 3 (0.5) : 1`. Each variable has the number
 * of a term: negative for "not", and 0 where it plays no part. Then come the weight, and 1 for AND or 2
 * for OR.
 */
import type { Clause, FuzzySystem, Rule, Variable } from '../../methods/fuzzy/system.ts';
import { badInput } from '../../model/errors.ts';
import { parseNumber } from '../../model/units.ts';
import { plural } from '../../model/words.ts';

type Variables = Pick<FuzzySystem, 'type' | 'inputs' | 'outputs'>;

const CONNECTIVES = ['and', 'or'] as const;

/** A hedge is written as hundredths after the term's number: 2.2 is "very" the second term. */
const HEDGE_CODES = new Map<number, Clause['hedge']>([
  [0, undefined],
  [5, 'somewhat'],
  [20, 'very'],
  [30, 'extremely'],
  [40, 'very very'],
]);

export function parseRule(text: string, { type, inputs, outputs }: Variables): Rule {
  const match = /^([^,()]*),([^,()]*)\(([^()]*)\)\s*:(.*)$/.exec(text);
  if (!match)
    throw badInput('write a rule like "1 2, 3 (1) : 1": inputs, outputs (weight) : 1 or 2');
  const [ifs = '', thens = '', weight = '', connective = ''] = match.slice(1).map((s) => s.trim());
  const rule = {
    conditions: parseClauses(ifs, inputs, 'input'),
    conclusions: parseClauses(thens, outputs, 'output'),
    weight: parseNumber(weight),
    connective: CONNECTIVES[parseNumber(connective) - 1],
  };
  if (rule.weight < 0 || rule.weight > 1) throw badInput('the weight must be from 0 to 1');
  if (!rule.connective) throw badInput('a rule must end in 1, for AND, or 2, for OR');
  if (type === 'sugeno' && rule.conclusions.some((clause) => clause.negated))
    throw badInput('a Sugeno output is a number, so it cannot be negated; remove the minus sign');
  return { ...rule, connective: rule.connective };
}

export function formatRule(rule: Rule, { inputs, outputs }: Variables): string {
  const ifs = formatClauses(rule.conditions, inputs);
  const thens = formatClauses(rule.conclusions, outputs);
  return `${ifs}, ${thens} (${rule.weight}) : ${CONNECTIVES.indexOf(rule.connective) + 1}`;
}

function parseClauses(text: string, variables: readonly Variable[], role: string): Clause[] {
  const codes = text.split(/\s+/).filter(Boolean).map(parseNumber);
  if (codes.length !== variables.length) {
    const counts = `${plural(codes.length, 'number')} for ${plural(variables.length, role)}`;
    throw badInput(`the rule has ${counts}; give one for each, and 0 where it plays no part`);
  }
  return codes.flatMap((code, variable) => {
    if (code === 0) return [];
    const { name, terms } = variables[variable]!;
    const term = Math.floor(Math.abs(code)) - 1;
    const hundredths = Math.round(Math.abs(code) * 100) % 100;
    if (!terms[term] || !HEDGE_CODES.has(hundredths))
      throw badInput(`the ${role} "${name}" has no term ${code}; it has ${terms.length}`);
    return { variable, term, negated: code < 0, hedge: HEDGE_CODES.get(hundredths) };
  });
}

function formatClauses(clauses: readonly Clause[], variables: readonly Variable[]): string {
  const codes = variables.map(() => 0);
  for (const { variable, term, negated, hedge } of clauses) {
    const [hundredths] = [...HEDGE_CODES].find(([, known]) => known === hedge)!;
    codes[variable] = ((negated ? -1 : 1) * (100 * (term + 1) + hundredths)) / 100;
  }
  return codes.join(' ');
}
