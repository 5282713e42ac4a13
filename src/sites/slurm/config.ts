import type { Limits } from '../../model/cluster-rules.ts';
import { MINUTE_MS } from '../../model/units.ts';
import { readCount, type Poll } from '../shell/poll.ts';
import type { Fields } from './fields.ts';
import { GRANT_SETTINGS } from './grants.ts';

export const NO_ACCOUNTING = 'the cluster keeps no accounting';
export const PRIVATE_DATA = "PrivateData hides other users' jobs";

/** What matters of a cluster's settings. */
export interface Config {
  readonly name: string | undefined;
  /** Its name and its controller's, since many clusters keep the name in Slurm's example. */
  readonly identity: string | undefined;
  readonly utcOffsetMs: number;
  /** Those of `GRANT_SETTINGS`. */
  readonly grantSettings: Fields;
  /** For the partitions that set none. */
  readonly memoryLimits: Limits;
  readonly givesWholeNodes: boolean;
  readonly maxArraySize: number | undefined;
  readonly hasSubmitFilter: boolean;
  readonly preempts: boolean;
  /** The words of `AccountingStorageEnforce`. */
  readonly enforced: readonly string[];
  /** Whether `AllowAccounts` and `DenyAccounts` cover the accounts below those that they name, as from 23.02. */
  readonly listsCoverSubaccounts: boolean;
  /** Whether this account is root or Slurm's own. */
  readonly isPrivileged: boolean;
  /** Whether `PrivateData` keeps other users' jobs from this account. */
  readonly hidesOthers: boolean;
  readonly whyNoAccounting: string | undefined;
}

/** From the output of `scontrol show config` or `sacctmgr show config`, and of `id` and `date`. */
export function readConfig({ lines }: Pick<Poll, 'lines'>): Config {
  const text = lines('config').join('\n');
  const value = (key: string) => new RegExp(`^${key} *= *(\\S+)`, 'im').exec(text)?.[1];
  const [name, controller] = [value('ClusterName'), value('SlurmctldHost\\[0\\]')];
  const slurmUid = /\((\d+)\)/.exec(value('SlurmUser') ?? '')?.[1] ?? '0';
  const isPrivileged = ['0', slurmUid].includes(lines('uid')[0] ?? '');
  const hidesOthers = /^PrivateData *=.*\bjobs\b/im.test(text) && !isPrivileged;
  const keepsNone = /none$|^\(null\)$/.test(value('AccountingStorageType') ?? '');
  return {
    name,
    identity: name && [name, controller?.replace(/\(.*/, '')].join('@'),
    utcOffsetMs: readZone(lines('zone')[0]),
    grantSettings: new Map(GRANT_SETTINGS.map((key) => [key, value(key) ?? ''])),
    memoryLimits: Object.fromEntries(
      ['MaxMemPerCPU', 'MaxMemPerNode'].flatMap((key) =>
        readCount(value(key)) > 0 ? [[key, readCount(value(key))]] : [],
      ),
    ),
    givesWholeNodes: value('SelectType') === 'select/linear',
    maxArraySize:
      value('MaxArraySize') === undefined ? undefined : readCount(value('MaxArraySize')),
    hasSubmitFilter: /^\w/.test(value('JobSubmitPlugins') ?? ''),
    preempts: /^preempt\/(?!none)/.test(value('PreemptType') ?? ''),
    enforced: value('AccountingStorageEnforce')?.split(',') ?? [],
    listsCoverSubaccounts: parseInt(value('SLURM_VERSION') ?? '') >= 23,
    isPrivileged,
    hidesOthers,
    whyNoAccounting: hidesOthers ? PRIVATE_DATA : keepsNone ? NO_ACCOUNTING : undefined,
  };
}

function readZone(text = ''): number {
  const [, sign, hours = 0, minutes = 0] = /^([-+])(\d\d)(\d\d)$/.exec(text) ?? [];
  return (sign === '-' ? -1 : 1) * (60 * +hours + +minutes) * MINUTE_MS;
}
