import { badInput } from '../model/errors.ts';
import { suggest } from '../model/words.ts';
import { aco } from './aco.ts';
import { anfis } from './anfis/anfis.ts';
import { auction } from './auction.ts';
import { auto } from './auto/auto.ts';
import { baco } from './baco.ts';
import { conservative } from './conservative.ts';
import { cuckooSearch } from './cuckoo-search.ts';
import { cuckoo } from './cuckoo/cuckoo.ts';
import type { PolicyDefinition } from './definition.ts';
import { easy } from './easy.ts';
import { edf } from './edf.ts';
import { fcfs } from './fcfs.ts';
import { fcmGa } from './fcm-ga.ts';
import { fuzzy } from './fuzzy/fuzzy.ts';
import { hillClimb } from './hill-climb.ts';
import { hlba, ihlba } from './hlba.ts';
import { maxMin } from './max-min.ts';
import { mct } from './mct.ts';
import { mftf } from './mftf.ts';
import { minMin } from './min-min.ts';
import { pso } from './pso.ts';
import { random } from './random.ts';
import { roundRobin } from './round-robin.ts';
import { sjbf } from './sjbf.ts';
import { slaLearn } from './sla-learn/sla-learn.ts';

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
  fuzzy,
  anfis,
  fcmGa,
  cuckoo,
  cuckooSearch,
  hillClimb,
  baco,
  auction,
  pso,
  slaLearn,
];

export function findPolicy(name: string = auto.name): PolicyDefinition {
  const definition = POLICIES.find((policy) => policy.name === name);
  if (definition) return definition;
  const names = POLICIES.map((policy) => policy.name);
  throw badInput(`unknown policy "${name}"; ${suggest(name, names)}`);
}
