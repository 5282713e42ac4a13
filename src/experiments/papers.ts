import { anfisPaper } from './anfis.ts';
import { cuckooPaper } from './cuckoo.ts';
import type { Paper } from './experiment.ts';
import { fcmGaPaper } from './fcm-ga.ts';
import { fuzzyPaper } from './fuzzy.ts';
import { slaLearnPaper } from './sla-learn.ts';

export const PAPERS: readonly Paper[] = [
  slaLearnPaper,
  fuzzyPaper,
  anfisPaper,
  fcmGaPaper,
  cuckooPaper,
];
