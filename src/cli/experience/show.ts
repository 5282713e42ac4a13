import { formatExperience, type PolicyExperience } from '../../formats/experience-file.ts';
import type { Line } from '../../methods/regression.ts';
import { plural } from '../../model/words.ts';
import { auto, choicesIn } from '../../policies/auto/auto.ts';
import { slaLearn } from '../../policies/sla-learn/sla-learn.ts';
import { summarise } from '../../policies/sla-learn/summary.ts';
import { figure, percent, print, printFields, printJson } from '../output/print.ts';
import { printTable } from '../output/table.ts';

export function showExperience(experience: PolicyExperience, json = false): void {
  if (experience.policy === slaLearn.name) showSituations(experience, json);
  else if (experience.policy === auto.name) showChoices(experience, json);
  else showSize(experience, json);
}

function showChoices({ policy, state }: PolicyExperience, json: boolean): void {
  const choices = choicesIn(state);
  if (json) printJson({ policy, choices });
  else print(choices.map(({ account }) => account).join('\n'));
}

function showSituations({ policy, state }: PolicyExperience, json: boolean): void {
  const summary = summarise(state);
  if (json) return printJson({ policy, ...summary });
  printFields([
    ['Policy', policy],
    ['Records', figure(summary.records)],
    ['Recent satisfaction', percent(summary.satisfaction)],
    ['Recently on time', percent(summary.completion)],
    ['Utilisation', describeLine(summary.line, summary.hours)],
  ]);
  print('');
  printTable([
    ['SITUATION', 'KIND', 'TRIALS', 'BEST ACTION', 'REWARD', 'BASIS'],
    ...summary.situations.map(({ name, description, trials, action, reward, proven }) => [
      name,
      description,
      trials,
      action,
      reward?.toFixed(2),
      proven ? 'results' : 'first guess',
    ]),
  ]);
}

function describeLine(line: Line | undefined, hours: number): string {
  if (!line) return `no line can be fitted to ${plural(hours, 'hour')} yet`;
  const { intercept, slope, rSquared } = line;
  return `${figure(intercept)} ${slope < 0 ? '-' : '+'} ${figure(Math.abs(slope))} x jobs completed an hour (R squared ${rSquared.toFixed(3)}, over ${plural(hours, 'hour')})`;
}

/** Prints the size of the experience, for a policy whose state only it can read. */
function showSize(experience: PolicyExperience, json: boolean): void {
  const { policy } = experience;
  const bytes = Buffer.byteLength(formatExperience(experience));
  if (json) printJson({ policy, bytes });
  else
    printFields([
      ['Policy', policy],
      ['Size', plural(bytes, 'byte')],
    ]);
}
