import { Option, type Command } from 'commander';
import { ON_REFUSAL, type OnRefusal } from '../../model/job.ts';

export interface RefusalFlag {
  readonly onRefusal?: OnRefusal;
}

export function withRefusalFlag(command: Command): Command {
  return command.addOption(
    new Option(
      '--on-refusal <what>',
      'if a deadline or budget is refused: run the job anyway (the default), take the counter-offer, or reject the job',
    ).choices(ON_REFUSAL),
  );
}
