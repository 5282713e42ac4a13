/** The commands that describe a cluster. They may use `call` and `tell`, and are to be joined with `&&`. */
import { ASSOCIATION_FIELDS, QOS_FIELDS } from './associations.ts';
import type { Config } from './config.ts';
import { NODE_FORMAT } from './nodes.ts';

/** The words that begin the lines of the answers. */
export const ANSWERS = [
  'uid',
  'groups',
  'node',
  'partition',
  'config',
  'zone',
  'charge',
  'limit',
  'association',
  'qos',
  'reservation',
  'login',
];

/** What `PrivateData` keeps from this account. To hide the partitions is to hide the nodes too. */
export type Hidden = 'nodes' | 'partitions' | undefined;

/** Fails the poll unless the cause is `PrivateData`. */
const unlessDenied = (word: string, command: string) =>
  `{ call ${command} && tell ${word}; } | LC_ALL=C sed 's/^failure .*ermission denied.*/denied ${word}/'`;

/** Leaves out a failure, other users' names, and the limits that are not set. */
const SHORTEN = `LC_ALL=C sed -E '/^failure /d; s/ (Account|User) Limits.*//; s/[^ ,=]+=N\\([0-9.]*\\),?//g'`;

/** Is asked only where there are limits, and never fails the poll. */
const optional = (word: string, command: string) =>
  `{ [ "$enforced" != none ] && call timeout 10 ${command} && tell ${word}; } | ${SHORTEN}`;

const NODES = unlessDenied('node', `sinfo --noheader --all -N -O '${NODE_FORMAT}'`);
const PARTITIONS = unlessDenied('partition', 'scontrol --all --oneliner show partition');
const CONFIG = `call scontrol show config && tell config && echo "zone $(date +%z)" &&
echo "charge $SBATCH_ACCOUNT|$SBATCH_QOS" &&
enforced=$(printf '%s\\n' "$said" | sed -n 's/^AccountingStorageEnforce *= *//p')`;
const LIMITS = [
  optional('limit', 'scontrol --oneliner show assoc_mgr users="$(id -un)" flags=users,assoc,qos'),
  optional('association', `sacctmgr -nP show assoc user="$(id -un)" format=${ASSOCIATION_FIELDS}`),
  optional('qos', `sacctmgr -nP show qos format=${QOS_FIELDS}`),
];

/** What an administrator seldom changes. Each is one command, and may be asked alone. */
export const RULE_QUESTIONS = [PARTITIONS, CONFIG, ...LIMITS];

/** It never fails the poll. */
export const RESERVATIONS = `{ call scontrol --oneliner show reservation && tell reservation && echo "login $(id -un)"; } | LC_ALL=C sed '/^failure /d'`;

/** One question about what changes from minute to minute, and those of `RULE_QUESTIONS` that are due and apply. */
export function surveyQuestions(
  { hidden, config }: { readonly hidden: Hidden; readonly config: Config },
  due: readonly string[],
): string[] {
  const mayHaveLimits = due.includes(CONFIG) || config.enforced.includes('associations');
  const rules = due.filter((question) => mayHaveLimits || !LIMITS.includes(question));
  // The controller logs each denied question as an error, so such a one is asked only with the rules.
  if (hidden === 'partitions') return rules;
  if (hidden === 'nodes')
    return [PARTITIONS, ...rules.map((each) => (each === PARTITIONS ? NODES : each))];
  return [NODES, ...rules];
}
