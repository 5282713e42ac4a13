/** The options for `sbatch` in a site's `flags`. */
import type { Charge } from '../../model/cluster-rules.ts';
import type { Reach } from '../../model/grid.ts';
import { longNameOf } from '../../sbatch/options.ts';

interface Flag {
  readonly name: string;
  readonly words: string[];
}

/** Of each set, `sbatch` takes only one option, or else lets one undo the other in whatever order they come. */
const RIVALS = [
  ['mem', 'mem-per-cpu', 'mem-per-gpu'],
  ['exclusive', 'oversubscribe'],
  ['cpus-per-task', 'cpus-per-gpu'],
  ['gres', 'gpus', 'gpus-per-node', 'gpus-per-socket', 'gpus-per-task'],
  ['ntasks-per-gpu', 'gpus-per-socket', 'gpus-per-task', 'ntasks-per-node'],
  ['hint', 'ntasks-per-core'],
  ['hint', 'threads-per-core'],
  ['hint', 'extra-node-info'],
  ['core-spec', 'thread-spec'],
];

export function readFlags({ flags = [] }: Reach): Flag[] {
  const read: Flag[] = [];
  for (const word of flags) {
    if (!word.startsWith('-') && read.length > 0) read.at(-1)!.words.push(word);
    else read.push({ name: longNameOf(word), words: [word] });
  }
  return read;
}

/** The value of the last such flag; empty for a switch. */
export function flagValue(reach: Reach, name: string): string | undefined {
  const words = readFlags(reach).findLast((flag) => flag.name === name)?.words;
  return words && (words[1] ?? words[0]!.replace(/^--[^=]*=?|^-./, ''));
}

/** The flags that can stand beside these options. */
export function flagsBeside(reach: Reach, stated: readonly string[]): string[] {
  // Other generic resources go with any option for GPUs.
  const isRival = ({ name, words }: Flag) => name !== 'gres' || words.join().includes('gpu');
  const options = readFlags({ flags: stated })
    .filter(isRival)
    .map(({ name }) => name);
  const clashes = ({ name }: Flag) =>
    RIVALS.some(
      (set) => set.includes(name) && options.some((other) => other !== name && set.includes(other)),
    );
  return readFlags(reach).flatMap((flag) => (isRival(flag) && clashes(flag) ? [] : flag.words));
}

/** The account and the QOS that the grid file names, in whichever way. */
export function chargeIn(reach: Reach = {}): Charge {
  return {
    account: flagValue(reach, 'account') ?? reach.account ?? reach.env?.SBATCH_ACCOUNT,
    qos: flagValue(reach, 'qos') ?? reach.qos ?? reach.env?.SBATCH_QOS,
  };
}
