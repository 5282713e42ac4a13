/** The shapes of fuzzy sets, under MATLAB's names and with its order of parameters. */

/** How far a value belongs to a set, from 0 to 1. */
type Membership = (x: number) => number;

interface Shape {
  readonly parameters: readonly string[];
  /** What the parameters must satisfy, in words and as a test. */
  readonly requires?: readonly [string, (...parameters: number[]) => boolean];
  membership(x: number, ...parameters: number[]): number;
}

const ASCENDING: Shape['requires'] = [
  'in ascending order',
  (...points) => points.every((point, index) => index === 0 || points[index - 1]! <= point),
];
const WIDE: Shape['requires'] = ['with a width other than 0', (width) => width !== 0];

const TWO_SIGMOIDS = ['slope', 'centre', 'slope', 'centre'];
const CORNERS = ['foot', 'shoulder', 'shoulder', 'foot'];

const shapes = {
  trimf: {
    parameters: ['foot', 'peak', 'foot'],
    requires: ASCENDING,
    membership: (x, a, b, c) => Math.min(rise(x, a, b), fall(x, b, c)),
  },
  trapmf: {
    parameters: CORNERS,
    requires: ASCENDING,
    membership: (x, a, b, c, d) => Math.min(rise(x, a, b), fall(x, c, d)),
  },
  linsmf: { parameters: ['foot', 'shoulder'], requires: ASCENDING, membership: rise },
  linzmf: { parameters: ['shoulder', 'foot'], requires: ASCENDING, membership: fall },
  smf: {
    parameters: ['foot', 'shoulder'],
    requires: ASCENDING,
    membership: (x, a, b) => smooth(rise(x, a, b)),
  },
  zmf: {
    parameters: ['shoulder', 'foot'],
    requires: ASCENDING,
    membership: (x, a, b) => smooth(fall(x, a, b)),
  },
  pimf: {
    parameters: CORNERS,
    requires: ['with each foot outside its shoulder', (a, b, c, d) => a <= b && c <= d],
    membership: (x, a, b, c, d) => smooth(rise(x, a, b)) * smooth(fall(x, c, d)),
  },
  gaussmf: { parameters: ['width', 'centre'], requires: WIDE, membership: gaussian },
  gauss2mf: {
    parameters: ['width', 'centre', 'width', 'centre'],
    requires: ['with widths other than 0', (left, _, right) => left !== 0 && right !== 0],
    membership: (x, s1, c1, s2, c2) =>
      gaussian(Math.min(x, c1), s1, c1) * gaussian(Math.max(x, c2), s2, c2),
  },
  gbellmf: {
    parameters: ['width', 'slope', 'centre'],
    requires: WIDE,
    membership: (x, width, slope, centre) =>
      1 / (1 + Math.abs((x - centre) / width) ** (2 * slope)),
  },
  sigmf: { parameters: ['slope', 'centre'], membership: sigmoid },
  dsigmf: {
    parameters: TWO_SIGMOIDS,
    membership: (x, a1, c1, a2, c2) => Math.abs(sigmoid(x, a1, c1) - sigmoid(x, a2, c2)),
  },
  psigmf: {
    parameters: TWO_SIGMOIDS,
    membership: (x, a1, c1, a2, c2) => sigmoid(x, a1, c1) * sigmoid(x, a2, c2),
  },
  // These two are fuzzylite's.
  rampmf: {
    parameters: ['foot', 'shoulder'],
    membership: (x, a, b) => (a <= b ? rise(x, a, b) : fall(x, b, a)),
  },
  rectmf: {
    parameters: ['start', 'end'],
    requires: ASCENDING,
    membership: (x, a, b) => Number(a <= x && x <= b),
  },
} satisfies Record<string, Shape>;

export type ShapeName = keyof typeof shapes;

export const SHAPES: Readonly<Record<ShapeName, Shape>> = shapes;

export function membershipOf(shape: ShapeName, parameters: readonly number[]): Membership {
  return (x) => SHAPES[shape].membership(x, ...parameters);
}

/** Bends a straight slope from 0 to 1 into two parabolas that are level at its ends. */
export function smooth(degree: number): number {
  return degree <= 0.5 ? 2 * degree ** 2 : 1 - 2 * (1 - degree) ** 2;
}

/** The top of a vertical edge belongs to the set, so that `[0 0 1]` is 1 at 0. */
function rise(x: number, foot: number, shoulder: number): number {
  return x >= shoulder ? 1 : x <= foot ? 0 : (x - foot) / (shoulder - foot);
}

function fall(x: number, shoulder: number, foot: number): number {
  return rise(-x, -foot, -shoulder);
}

function gaussian(x: number, width: number, centre: number): number {
  return Math.exp(-0.5 * ((x - centre) / width) ** 2);
}

function sigmoid(x: number, slope: number, centre: number): number {
  return 1 / (1 + Math.exp(-slope * (x - centre)));
}
