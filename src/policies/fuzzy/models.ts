/** The rules that rate a site, from its speed, its backlog and the job's priority. */
import type { FuzzySet, FuzzySystem, Rule, Variable } from '../../methods/fuzzy/system.ts';

/**
 * A row for each speed and a word for each backlog, both from low to high. A word's letters rate the
 * site for a job of low, medium and high priority: Inappropriate, Mediocre or Adequate.
 */
type RuleTable = readonly [string, string, string];

/** More speed never lowers a rating, and more backlog never raises one. */
// prettier-ignore
const MONOTONE: RuleTable = [
  'MMM MII III',
  'AAM MMM III',
  'AAA MAA IMM',
];

/** The paper's 18 rules are in capitals. Each of the other nine is the rounded mean of its neighbours. */
// prettier-ignore
const PRINTED: RuleTable = [
  'MMm AmM aAA',
  'MAa MaA mAA',
  'IMm ImM iIM',
];

const LEVELS = ['low', 'medium', 'high'] as const;
const RATINGS = ['inappropriate', 'mediocre', 'adequate'] as const;

export const BUILT_IN_MODELS: ReadonlyMap<string, FuzzySystem> = new Map([
  ['monotone', modelOf('monotone', MONOTONE)],
  ['printed', modelOf('printed', PRINTED)],
]);

function modelOf(name: string, table: RuleTable): FuzzySystem {
  return {
    name,
    type: 'mamdani',
    and: 'min',
    or: 'max',
    implication: 'min',
    aggregation: 'max',
    defuzzifier: 'centroid',
    inputs: ['speed', 'backlog', 'priority'].map((input) => threeTriangles(input, LEVELS)),
    outputs: [threeTriangles('rating', RATINGS)],
    rules: table.flatMap((row, speed) =>
      row
        .split(' ')
        .flatMap((word, backlog) =>
          LEVELS.map((_, priority) => ruleOf([speed, backlog, priority], word.charAt(priority))),
        ),
    ),
  };
}

function ruleOf(levels: readonly number[], letter: string): Rule {
  const rating = RATINGS.findIndex((name) => name.startsWith(letter.toLowerCase()));
  return {
    conditions: levels.map((term, variable) => ({ variable, term })),
    connective: 'and',
    conclusions: [{ variable: 0, term: rating }],
    weight: 1,
  };
}

function threeTriangles(
  name: string,
  [low, medium, high]: readonly [string, string, string],
): Variable<FuzzySet> {
  return {
    name,
    range: [0, 1],
    terms: [
      { name: low, shape: 'trimf', parameters: [0, 0, 0.5] },
      { name: medium, shape: 'trimf', parameters: [0, 0.5, 1] },
      { name: high, shape: 'trimf', parameters: [0.5, 1, 1] },
    ],
  };
}
