import {
  evaluate,
  ruleOutput,
  strengths,
  type Network,
  type Premises,
  type Sample,
} from './network.ts';

/** The backward pass: the slope of half the summed squared error along each centre and each width. */
export function premiseGradient(network: Network, samples: readonly Sample[]): Premises {
  const { premises } = network;
  const gradient = premises.map((sets) => sets.map(() => ({ centre: 0, width: 0 })));
  for (const sample of samples) {
    const blame = errorBySet(network, sample);
    premises.forEach((sets, input) => {
      sets.forEach(({ centre, width }, set) => {
        const distance = (sample.inputs[input]! - centre) / width;
        const alongCentre = (blame[input]![set]! * distance) / width;
        gradient[input]![set]!.centre += alongCentre;
        gradient[input]![set]!.width += alongCentre * distance;
      });
    });
  }
  return gradient;
}

/** Moves all the sets together a distance of `step` against the gradient, however steep it is. */
export function descend(premises: Premises, gradient: Premises, step: number): Premises {
  const length = Math.hypot(...gradient.flat().flatMap(({ centre, width }) => [centre, width]));
  if (length === 0) return premises;
  return premises.map((sets, input) =>
    sets.map(({ centre, width }, set) => ({
      centre: centre - (step * gradient[input]![set]!.centre) / length,
      width: width - (step * gradient[input]![set]!.width) / length,
    })),
  );
}

/** The slope of one sample's error along the logarithm of its degree in each set. */
function errorBySet(network: Network, { inputs, target }: Sample): number[][] {
  const output = evaluate(network, inputs);
  const blame = network.premises.map((sets) => sets.map(() => 0));
  strengths(network.premises, inputs).forEach((strength, rule) => {
    const share = (output - target) * strength * (ruleOutput(network, rule, inputs) - output);
    // The digits of a rule's number are its sets.
    for (let input = blame.length - 1, rest = rule; input >= 0; input--) {
      const sets = blame[input]!;
      sets[rest % sets.length]! += share;
      rest = Math.floor(rest / sets.length);
    }
  });
  return blame;
}
