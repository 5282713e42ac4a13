import { writeFileSync } from 'node:fs';
import type { Command } from 'commander';
import { createPolicy } from '../../create-policy.ts';
import type { Policy } from '../../engine/policy.ts';
import {
  formatExperience,
  readExperience,
  type PolicyExperience,
} from '../../formats/experience-file.ts';
import { at, badInput, GridlarkError, messageOf } from '../../model/errors.ts';
import { plural } from '../../model/words.ts';
import { findPolicy } from '../../policies/registry.ts';
import { showExperience } from '../experience/show.ts';
import { readStored, writeStored } from '../experience/stored.ts';
import { withExample } from '../flags/readers.ts';
import { print } from '../output/print.ts';
import { withPolicyFlags } from '../flags/policy.ts';
import {
  loadPolicy,
  choosePolicy,
  type PolicyChoice,
  type PolicyFlags,
} from '../../wiring/policy-choice.ts';
import {
  loadReplayInput,
  replayFile,
  withReplayInput,
  type ReplayFlags,
} from '../flags/workload-input.ts';

type Learner = Policy & Required<Pick<Policy, 'save' | 'restore'>>;

const POLICY_FLAG = ['--policy <name>', 'whose experience (default: auto)'] as const;
const TRAINING = 'experience train history.swf --policy sla-learn --out learnt.json';
const IMPORTING = 'experience import learnt.json';

export function define(command: Command): void {
  command.description('show, export, train or import what a policy has learnt');
  withExample(command.command('show'), 'experience show --policy sla-learn')
    .description("summarise the experience in the broker's home, or in a file")
    .argument('[file]', 'a file from export or train')
    .option(...POLICY_FLAG)
    .option('--json', 'print the summary as JSON')
    .action(async (file: string | undefined, flags: { policy?: string; json?: boolean }) => {
      showExperience(await (file === undefined ? stored(flags) : checked(file, flags)), flags.json);
    });
  withExample(command.command('export'), 'experience export --out learnt.json')
    .description("print the experience in the broker's home")
    .option(...POLICY_FLAG)
    .option('--out <file>', 'write it there')
    .action(async (flags: { policy?: string; out?: string }) => {
      const experience = await stored(flags);
      if (flags.out === undefined) print(formatExperience(experience));
      else write(flags.out, experience);
    });
  withPolicyFlags(withReplayInput(withExample(command.command('train'), TRAINING)))
    .description('replay a log, and write what the policy learnt from it')
    .requiredOption('--out <file>', 'where to write it')
    .action(train);
  withExample(command.command('import'), IMPORTING)
    .description("replace a policy's experience in the broker's home, while no broker runs")
    .argument('<file>', 'a file from export or train')
    .option('--policy <name>', 'the path of your own module, if the experience is its')
    .action(async (file: string, flags: { policy?: string }) => {
      const experience = await checked(file, flags);
      writeStored(experience);
      print(
        `Imported. The policy ${experience.policy} starts with this experience the next time it is served.`,
      );
    });
  withExample(command, TRAINING, IMPORTING);
}

async function train(
  path: string,
  flags: PolicyFlags & ReplayFlags & { out: string },
): Promise<void> {
  const choice = await choosePolicy(flags);
  const learner = learnerFor(choice);
  const { workload, grid } = loadReplayInput(path, flags);
  const policy = { ...choice.policy, create: () => learner };
  const { jobs } = replayFile(path, workload, { ...choice, policy, grid });
  write(flags.out, { policy: policy.name, state: learner.save() });
  print(`Wrote what ${policy.name} learnt from ${plural(jobs.length, 'job')} to ${flags.out}.`);
}

async function stored(flags: { policy?: string }): Promise<PolicyExperience> {
  const policy = await loadPolicy(flags.policy);
  learnerFor({ policy });
  return readStored(policy.name);
}

/** Reads a file, and has its policy try it. A file names only built-in policies, and never code to load. */
async function checked(file: string, flags: { policy?: string }): Promise<PolicyExperience> {
  const experience = readExperience(file);
  const stated = flags.policy === undefined ? undefined : await loadPolicy(flags.policy);
  return at(file, () => {
    const policy = stated ?? findPolicy(experience.policy);
    if (policy.name !== experience.policy)
      throw badInput(`this is the experience of ${experience.policy}, not of ${policy.name}`);
    const learner = learnerFor({ policy });
    try {
      learner.restore(experience.state);
    } catch (error) {
      if (error instanceof GridlarkError) throw error;
      throw badInput(
        `${policy.name} cannot use this experience (${messageOf(error)}); export or train it again`,
      );
    }
    return experience;
  });
}

function learnerFor(choice: PolicyChoice): Learner {
  const policy = createPolicy(choice.policy, choice);
  if (policy.save && policy.restore) return policy as Learner;
  throw badInput(
    `the policy ${choice.policy.name} keeps no experience; name one that learns with --policy, such as sla-learn`,
  );
}

/** Writes a file that only its owner can read, because experience names users and their jobs. */
function write(path: string, experience: PolicyExperience): void {
  try {
    writeFileSync(path, `${formatExperience(experience)}\n`, { mode: 0o600 });
  } catch (error) {
    throw badInput(`cannot write ${path}: ${messageOf(error)}`);
  }
}
