import { anfisPaper } from './anfis.ts';
import { cuckooPaper } from './cuckoo.ts';
import type { Paper } from './experiment.ts';
import { fcmGaPaper } from './fcm-ga.ts';
import { fuzzyPaper } from './fuzzy.ts';

const actions: Paper = {
  id: '000',
  policy: 'hill-climb',
  authors: 'Rashida and Rahmani',
  title: 'A SLA-Aware Scheduling Architecture in Grid System Using Learning Techniques',
  reproduce: () => ({
    tables: [],
    claims: [],
    notes: [
      'The paper reports no experiment. To weigh the four algorithms that it chooses between on a log of your own, run "gridlark compare LOG --policies hill-climb,baco,auction,pso".',
    ],
  }),
};

export const PAPERS: readonly Paper[] = [actions, fuzzyPaper, anfisPaper, fcmGaPaper, cuckooPaper];
