/** The commands that describe a cluster. They may use `call` and `tell`, and are to be joined with `&&`. */
import { ASSOCIATION_FIELDS, QOS_FIELDS } from './associations.ts';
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
];

/** What `PrivateData` keeps from this account. To hide the partitions is to hide the nodes too. */
export type Hidden = 'nodes' | 'partitions' | undefined;

/** Fails the poll unless the cause is `PrivateData`. */
const unlessDenied = (word: string, command: string) =>
  `{ said=$(call ${command} && printf %s "$said") && tell ${word} ||
  case $said in *'ermission denied'*) echo 'denied ${word}' ;; *) printf '%s\\n' "$said"; false ;; esac; }`;

const NODES = unlessDenied('node', `sinfo --noheader --all -N -O '${NODE_FORMAT}'`);
const PARTITIONS = unlessDenied('partition', 'scontrol --all --oneliner show partition');

/** What changes from minute to minute. The controller logs each denied question as an error, so none is repeated. */
export function nodeQuestions(hidden: Hidden): string[] {
  return hidden === 'partitions' ? [] : [hidden === 'nodes' ? PARTITIONS : NODES];
}

/** Leaves out other users' names, and the limits that are not set. */
const SHORTEN = `LC_ALL=C sed -E 's/ (Account|User) Limits.*//; s/[^ ,=]+=N\\([0-9.]*\\),?//g'`;

const ENFORCED = '^AccountingStorageEnforce.*assoc';

/** Sets `$enforced` for questions that are asked apart from `scontrol show config`, whose latest answer this is. */
export const recall = (config: readonly string[]) =>
  `enforced=${config.some((line) => new RegExp(ENFORCED).test(line)) ? 1 : 0}`;

/** A question that may fail, and that is asked only where limits are enforced. */
const aboutLimits = (command: string, tell: string) =>
  `{ [ "$enforced" = 0 ] || { call ${command} >/dev/null && ${tell}; }; true; }`;

/** What an administrator seldom changes. Each is one query, so that they can be spread over minutes. */
export const RULE_QUESTIONS = [
  PARTITIONS,
  `call scontrol show config && tell config && echo "zone $(date +%z)" &&
echo "charge $SBATCH_ACCOUNT|$SBATCH_QOS" && { enforced=$(printf '%s\\n' "$said" | grep -c '${ENFORCED}'); true; }`,
  aboutLimits(
    'scontrol --oneliner show assoc_mgr users="$(id -un)" flags=users,assoc,qos',
    `tell limit | ${SHORTEN}`,
  ),
  aboutLimits(
    `sacctmgr -nP show assoc user="$(id -un)" format=${ASSOCIATION_FIELDS}`,
    'tell association',
  ),
  aboutLimits(`sacctmgr -nP show qos format=${QOS_FIELDS}`, 'tell qos'),
];
