import { commandLine } from '../output/describe.ts';
import type { Flag, Level } from './levels.ts';

const functionFor = (path: string) => `_${path.replaceAll(' ', '__')}`;

/** It works both when it is sourced and as a file in `fpath`. */
export function zshScript(levels: readonly Level[]): string {
  return `#compdef gridlark

${levels.map(functionOf).join('\n\n')}

if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
  _gridlark "$@"
else
  (( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i }
  compdef _gridlark gridlark
fi`;
}

function functionOf({ path, commands, flags, choices }: Level): string {
  const rest =
    commands.length > 0 ? ['1: :->command', '*:: :->rest'] : [`*:argument:${actionOf(choices)}`];
  const specs = [...flags.map(specOf), ...rest].map((spec) => commandLine([spec]));
  const call = `_arguments -C -S \\\n    ${specs.join(' \\\n    ')}`;
  if (commands.length === 0) return `${functionFor(path)}() {\n  ${call}\n}`;
  const described = commandLine(commands.map(({ name, description }) => `${name}:${description}`));
  const next = `${functionFor(path)}__$words[1]`;
  return `${functionFor(path)}() {
  local curcontext=$curcontext state state_descr line
  local -A opt_args
  local -a subcommands=(${described})
  ${call} && return
  case $state in
    command) _describe command subcommands ;;
    rest) (( $+functions[${next}] )) && ${next} ;;
  esac
}`;
}

function specOf({ name, description, takesValue, choices }: Flag): string {
  const help = `[${description.replace(/[\\[\]:]/g, '\\$&')}]`;
  // The star offers a flag again, since some may be repeated.
  return takesValue ? `*${name}=${help}:value:${actionOf(choices)}` : name + help;
}

function actionOf(choices: readonly string[]): string {
  return choices.length > 0 ? `(${choices.join(' ')})` : '_files';
}
