/** The commands that describe a cluster. They may use `call` and `tell`. */
import { GRES_USED_FORMAT, NODE_FORMAT } from './partitions.ts';

/** What changes from minute to minute. */
export function nodeQuestions(withGpus: boolean): string[] {
  return [
    `call sinfo --noheader --all -N -o '${NODE_FORMAT}' && tell node`,
    ...(withGpus ? [`call sinfo --noheader --all -N -O '${GRES_USED_FORMAT}' && tell gres`] : []),
    'call scontrol --oneliner show partition && tell partition',
  ];
}

/** What an administrator seldom changes. */
export const RULE_QUESTIONS = [
  'call scontrol show config && tell config && echo "zone $(date +%z)"',
];
