/** The expressions of `sbatch --constraint`. */
import { badInput } from './errors.ts';

/** Whether a node with these features will do. */
export type FeatureTest = (features: readonly string[]) => boolean;

export interface Constraint {
  /** All of a job's nodes must pass the same one of these. Only `[a|b]` gives more than one. */
  readonly choices: readonly FeatureTest[];
  /** For each `a*2`, how many of the job's nodes must pass a test. No node counts twice. */
  readonly counts: readonly { readonly test: FeatureTest; readonly nodes: number }[];
}

/** An operand and the operator before it. */
interface Term {
  readonly isOr: boolean;
  /** Undefined for the brackets. */
  readonly test: FeatureTest | undefined;
  readonly nodes?: number;
}

const TOKEN = /[&,|()[\]]|\*\d*|[^&,|()[\]*]+/g;
/** Each choice is laid out on a pool's nodes by itself. */
const MOST_NAMES = 100;
const CLOSING = { '(': ')', '[': ']' };

export function parseConstraint(text: string): Constraint {
  const fail = (why: string) => badInput(`the constraint "${text}" ${why}`);
  const tokens = text.match(TOKEN) ?? [];
  let bracketed: Term[] | undefined;
  let names = 0;

  function operand(within?: '(' | '['): FeatureTest | undefined {
    const token = tokens.shift();
    if (token === '(' && within !== '(') return joined(terms('('));
    if (token === '[' && !within && !bracketed) return void (bracketed = terms('['));
    if (token === '(') throw fail('has parentheses inside parentheses');
    if (token === '[') throw fail('may have one pair of brackets, outside any parentheses');
    if (token === undefined || /^[&,|)\]*]/.test(token))
      throw fail(`lacks a feature ${token ? `before "${token}"` : 'at its end'}`);
    if (++names > MOST_NAMES)
      throw badInput(`a constraint may name at most ${MOST_NAMES} features`);
    return (features) => features.includes(token);
  }

  function terms(within?: '(' | '['): Term[] {
    const found: Term[] = [];
    for (let isOr = false; ;) {
      const test = operand(within);
      const nodes = tokens[0]?.startsWith('*') ? Number(tokens.shift()!.slice(1)) : undefined;
      if (nodes === 0) throw fail('needs a count from 1 up after "*"');
      if (nodes && within === '(') throw fail('has a count inside parentheses');
      found.push({ isOr, test, nodes });
      const next = tokens.shift();
      if (next === (within && CLOSING[within])) return found;
      if (next === undefined) throw fail(`lacks a "${CLOSING[within!]}"`);
      if (!'&,|'.includes(next)) throw fail(`has an unexpected "${next}"`);
      isOr = next === '|';
      // Slurm lets an operator end the expression.
      if (!within && tokens.length === 0) return found;
    }
  }

  const outer = terms();
  if (outer.some(({ nodes }) => nodes)) {
    const { test, nodes } = outer[0]!;
    if (names > 1 || !test) throw fail('needs brackets around its counts, as in [a*1&b*2]');
    return { choices: [() => true], counts: [{ test, nodes: nodes! }] };
  }
  const inner = bracketed ?? [];
  const counts = inner.flatMap(({ test, nodes }) => (nodes ? { test: test!, nodes } : []));
  const isChoice = counts.length === 0 && inner.slice(1).every(({ isOr }) => isOr);
  if (!isChoice && (counts.length < inner.length || inner.some(({ isOr }) => isOr)))
    throw fail('may have in brackets either choices, as in [a|b], or counts, as in [a*1&b*2]');
  if (isChoice && bracketed)
    return { choices: inner.map(({ test }) => joined(outer, test)), counts };
  const isCounted: FeatureTest = (features) =>
    counts.length === 1 || counts.some(({ test }) => test(features));
  return { choices: [joined(outer, isCounted)], counts };
}

/** Slurm reads from left to right, so `a|b&c` is `(a|b)&c`. */
function joined(terms: readonly Term[], forBrackets?: FeatureTest): FeatureTest {
  return (features) =>
    terms.reduce((passes, { isOr, test = forBrackets! }) => {
      return isOr ? passes || test(features) : passes && test(features);
    }, true);
}

export function isConstraint(text: string): boolean {
  try {
    parseConstraint(text);
    return true;
  } catch {
    return false;
  }
}
