/** What `generate` can make. A paper's model is the very one that `reproduce` runs. */
import { anfisScenario } from '../../experiments/anfis.ts';
import { cuckooScenario } from '../../experiments/cuckoo.ts';
import { fcmGaScenario, GET_THE_LOG } from '../../experiments/fcm-ga.ts';
import { FIRST_BATCH, fuzzyScenario, SECOND_BATCH } from '../../experiments/fuzzy.ts';
import { slaLearnScenario } from '../../experiments/sla-learn.ts';
import type { Random } from '../../methods/random.ts';
import { badInput } from '../../model/errors.ts';
import type { Scenario, Workload } from '../../model/workload.ts';
import { labScenario } from '../../simulator/generate/lab.ts';
import { realisticScenario } from '../../simulator/generate/realistic.ts';

const DRAWN = {
  realistic: realisticScenario,
  'sla-learn': slaLearnScenario,
  fuzzy: (random, tasks = FIRST_BATCH.tasks) => fuzzyScenario(random, { ...FIRST_BATCH, tasks }),
  'fuzzy-2': (random, tasks = SECOND_BATCH.tasks) =>
    fuzzyScenario(random, { ...SECOND_BATCH, tasks }),
  anfis: anfisScenario,
  cuckoo: cuckooScenario,
  lab: labScenario,
} satisfies Record<string, (random: Random, jobs?: number) => Scenario>;

export type Model = keyof typeof DRAWN | 'fcm-ga';

export const MODELS = [...Object.keys(DRAWN), 'fcm-ga'];

interface Inputs {
  readonly random: Random;
  readonly jobs: number | undefined;
  readonly log: (() => Workload) | undefined;
}

export function modelScenario(model: Model, { random, jobs, log }: Inputs): Scenario {
  if (model === 'fcm-ga') {
    if (log) return fcmGaScenario(log());
    throw badInput(`fcm-ga takes its jobs from the NASA log: pass --from PATH. ${GET_THE_LOG}`);
  }
  if (log) throw badInput(`give either the model ${model} or --from, and not both`);
  return DRAWN[model](random, jobs);
}
