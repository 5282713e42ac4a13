import type { Policy } from '../../engine/policy.ts';
import type { PolicyDefinition } from '../definition.ts';
import { period, whole } from '../parameters.ts';
import { assigning } from '../shared/assigning.ts';
import { Managers } from './managers.ts';
import { DEFAULT_EPOCHS, trainedModels } from './models.ts';

const parameters = {
  report: period('How long the managers go by a report before they take another.', '10s'),
  fullQueue: whole(
    'The waiting jobs for each CPU of speed 1 at which a queue counts as full.',
    100,
  ),
  epochs: whole('The gradient steps in training each model.', DEFAULT_EPOCHS, 0, 1000),
};

/** After Helmy et al., "Fuzzy Logic-Based Scheme for Load Balancing in Grid Services". */
export const anfis: PolicyDefinition<typeof parameters> = {
  name: 'anfis',
  description: 'Trained fuzzy models send each job to the lightest pool of the lightest site.',
  parameters,
  create: ({ report, fullQueue, epochs }) =>
    placingBy(new Managers(trainedModels(epochs), { reportMs: report, fullQueue })),
};

function placingBy(managers: Managers): Policy {
  return {
    ...assigning((job, pools, round) => managers.place(job, pools, round)),
    onCapacity: () => managers.expireReports(),
    copyForForecast: (copied) => placingBy(managers.copy(copied)),
  };
}
