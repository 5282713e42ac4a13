import { badInput } from '../model/errors.ts';
import { suggest } from '../model/words.ts';
import { aco } from './aco.ts';
import { auction } from './auction.ts';
import { cuckoo } from './cuckoo/cuckoo.ts';
import { hlba, ihlba } from './hlba.ts';
import { mftf } from './mftf.ts';
import { random } from './random.ts';
import { roundRobin } from './round-robin.ts';
import { conservative } from './conservative.ts';
import type { PolicyDefinition } from './definition.ts';
import { easy } from './easy.ts';
import { edf } from './edf.ts';
import { fcfs } from './fcfs.ts';
import { maxMin } from './max-min.ts';
import { mct } from './mct.ts';
import { minMin } from './min-min.ts';
import { sjbf } from './sjbf.ts';

const auto: PolicyDefinition = {
  ...edf,
  name: 'auto',
  description: "The default, and Gridlark's choice of policy. At present it is edf.",
};

export const POLICIES: readonly PolicyDefinition[] = [
  auto,
  fcfs,
  easy,
  conservative,
  sjbf,
  edf,
  random,
  roundRobin,
  mct,
  minMin,
  maxMin,
  hlba,
  ihlba,
  mftf,
  aco,
  cuckoo,
  auction,
];

export function findPolicy(name: string = auto.name): PolicyDefinition {
  const definition = POLICIES.find((policy) => policy.name === name);
  if (definition) return definition;
  const names = POLICIES.map((policy) => policy.name);
  throw badInput(`unknown policy "${name}"; ${suggest(name, names)}`);
}
