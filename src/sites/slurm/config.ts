import type { Poll } from '../shell/poll.ts';

/** What matters of a cluster's settings. */
export interface Config {
  /** Its name and its controller's, since many clusters keep the name in Slurm's example. */
  readonly identity: string | undefined;
  /** Whether a job that names no memory would be given all of a node's. */
  readonly givesAllMemory: boolean;
  /** Whether `PrivateData` keeps other users' jobs from this account. */
  readonly hidesOthers: boolean;
  readonly hasAccounting: boolean;
}

export const NO_CONFIG: Config = {
  identity: undefined,
  givesAllMemory: false,
  hidesOthers: false,
  hasAccounting: false,
};

/** From the output of `scontrol show config`, or of `sacctmgr show config`, and of `id`. */
export function readConfig({ lines }: Pick<Poll, 'lines'>): Config {
  const text = lines('config').join('\n');
  const value = (key: string) => new RegExp(`^${key} *= *(\\S+)`, 'im').exec(text)?.[1];
  const [name, controller] = [value('ClusterName'), value('SlurmctldHost\\[0\\]')];
  const slurmUid = /\((\d+)\)/.exec(value('SlurmUser') ?? '')?.[1];
  const seesAll = ['0', slurmUid ?? '0'].includes(lines('uid')[0] ?? '');
  return {
    identity: name && [name, controller?.replace(/\(.*/, '')].join('@'),
    givesAllMemory:
      /^SelectTypeParameters.*MEMORY/im.test(text) && !/^DefMemPer\w+\s*= [1-9]/m.test(text),
    hidesOthers: /^PrivateData *=.*\bjobs\b/im.test(text) && !seesAll,
    hasAccounting: !/^AccountingStorageType *= *(\S*none|\(null\))/im.test(text),
  };
}
