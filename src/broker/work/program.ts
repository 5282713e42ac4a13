/** Which program a command runs. Where that is in doubt, two commands count as different programs. */
import { basename, resolve } from 'node:path';
import { isScriptName } from '../../model/script-name.ts';
import { launcherAt, type Launcher } from './launchers.ts';
import { simpleCommand } from './shell-line.ts';

export interface Program {
  /** Equal for two commands if they run the same program. */
  readonly identity: readonly string[];
  readonly label: string;
  /** The full paths of the files that hold its code, as far as the command names them. */
  readonly files: readonly string[];
}

interface Context {
  readonly directory: string;
  /** A task's own argument, which is its data and never a subcommand. */
  readonly argument: string | null;
}

const NUMBER = /^-?\d+([.:,-]\d+)*(e-?\d+)?[smhdkKMG]?$/;
const ASSIGNMENT = /^[A-Za-z_]\w*=/;
const FLAG_WITH_VALUE = /=|^-[A-Za-z]+\d/;
const SUBCOMMAND = /^[A-Za-z][A-Za-z_:-]*$/;
const MOST_SUBCOMMANDS = 2;
/** Snakemake writes a script for each job, and names it after the rule. */
const SNAKEMAKE_JOB = /^(.*)\/\.snakemake\/tmp\.[^/]+\/snakejob\.([^/]+)\.\d+\.sh$/;
const OWN_PROGRAM = /^\.\/[\w-]+$/;
const WORD = /[\w./-]+/g;
const DATA_FILE =
  /\.(txt|[ct]sv|json|dat|log|gz|zip|h5|nc|np[yz]|png|jpe?g|tiff?|fa|fq|fast[aq]|[bs]am|vcf)$/;

export function programOf(command: readonly string[], context: Context): Program {
  return programIn(command, context) ?? textProgram(command, context);
}

/** A file, as the job's directory names it. */
export function fileProgram(path: string, directory: string): Program {
  const whole = resolve(directory, path);
  const [, workflow, rule] = SNAKEMAKE_JOB.exec(whole) ?? [];
  if (rule) return { identity: ['snakemake', workflow!, rule], label: `rule ${rule}`, files: [] };
  return { identity: [whole], label: basename(path), files: [whole] };
}

/** Looks through wrappers and interpreters. Gives nothing where it cannot tell what they run. */
function programIn(words: readonly string[], context: Context): Program | undefined {
  const { directory } = context;
  for (let index = 0; ;) {
    while (ASSIGNMENT.test(words[index] ?? '')) index++;
    const word = words[index];
    if (word === undefined) return undefined;
    const { launcher, length = 1 } = launcherAt(words, index) ?? {};
    if (launcher?.runs === 'unknown') return undefined;
    if (!launcher || launcher.runs === 'directory') {
      const program =
        !launcher && (word.includes('/') || isScriptName(word))
          ? fileProgram(word, directory)
          : { identity: launcher ? [word, directory] : [word], label: basename(word), files: [] };
      return withArguments(program, words.slice(index), context);
    }

    const operand = firstOperand(words, index + length, launcher);
    if (!operand) return undefined;
    const rest = words.slice(operand.index);
    const target = rest[0]!;
    if (operand.kind === 'line') {
      const inner = simpleCommand(target);
      return (inner && programIn(inner, context)) ?? textProgram(rest, context, target);
    }
    if (operand.kind === 'code') return textProgram(words.slice(index), context, target);
    if (operand.kind === 'module') {
      const files = [resolve(directory, `${target.replaceAll('.', '/')}.py`)];
      const module = { identity: ['-m', target, directory], label: target, files };
      return withArguments(module, rest, context);
    }
    if (launcher.runs === 'script')
      return withArguments(fileProgram(target, directory), rest, context);
    index = operand.index + (launcher.hasImage ? 1 : 0);
  }
}

/** Where a launcher's own options end, and what comes then. */
function firstOperand(words: readonly string[], from: number, launcher: Launcher) {
  for (let index = from, flag = ''; index < words.length; index++) {
    const word = words[index]!;
    const kind = (['line', 'code', 'module'] as const).find((each) => launcher[each]?.test(flag));
    if (kind) return { index, kind };
    if (launcher.valued?.test(flag) || NUMBER.test(word) || ASSIGNMENT.test(word) || word === '--')
      flag = '';
    else if (word.startsWith('-')) flag = FLAG_WITH_VALUE.test(word) ? '' : word;
    // After a flag that is not known, a word may be its value.
    else if (flag === '' || isScriptName(word) || launcherAt(words, index)) return { index };
    else return undefined;
  }
  return undefined;
}

/** Adds what a program's arguments say of its work: its subcommands, and a script that it is given. */
function withArguments(
  { identity, label, files }: Program,
  [name = '', ...args]: readonly string[],
  { directory, argument }: Context,
): Program | undefined {
  // Only a shell knows what it stands for.
  if (/[$*?{]/.test(name)) return undefined;
  const subcommands = [];
  for (const [index, word] of args.entries()) {
    const isSetting =
      word.startsWith('-') && (FLAG_WITH_VALUE.test(word) || NUMBER.test(args[index + 1] ?? ''));
    if (isSetting || NUMBER.test(word)) continue;
    if (word === argument || !SUBCOMMAND.test(word)) break;
    if (subcommands.push(word) === MOST_SUBCOMMANDS) break;
  }
  // A wrapper that is not known is often followed by a program such as `./sim`.
  const script = args.find(
    (word) => word !== argument && (isScriptName(word) || OWN_PROGRAM.test(word)),
  );
  const given = script === undefined ? [] : [fileProgram(script, directory)];
  return {
    identity: [...identity, ...subcommands, ...given.flatMap((each) => each.identity)],
    label: [label, ...subcommands, ...given.map((each) => each.label)].join(' '),
    files: [...files, ...given.flatMap((each) => each.files)],
  };
}

/** Text as a program of its own. Its numbers and the names of its data files make no difference. */
function textProgram(
  words: readonly string[],
  { directory, argument }: Context,
  code?: string,
): Program {
  const masked = (text: string) =>
    text.replace(WORD, (word) => (NUMBER.test(word) || DATA_FILE.test(word) ? '…' : word));
  const isData = (word: string) => word === argument && code !== undefined && word !== code;
  const texts = words.filter((word) => !isData(word)).map(masked);
  const isCode = (word: string) => isScriptName(word) || OWN_PROGRAM.test(word);
  const scripts = texts.flatMap((text) => text.match(WORD) ?? []).filter(isCode);
  return {
    identity: ['text', directory, ...texts],
    label: `"${masked(code ?? words.join(' '))}"`,
    files: scripts.map((path) => resolve(directory, path)),
  };
}
