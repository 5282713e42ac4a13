import { commandLine } from '../output/describe.ts';
import { namesOf, type Level } from './levels.ts';

const quoted = (words: readonly string[]) => commandLine([words.join(' ')]);

/** It needs no more than bash 3.2, and not the bash-completion package. */
export function bashScript(levels: readonly Level[]): string {
  const lists = levels.map(({ path, commands, flags, choices }) => {
    const valued = flags.filter(({ takesValue }) => takesValue);
    return `    ${quoted([path])}) commands=${quoted(namesOf(commands))} choices=${quoted(choices)} flags=${quoted(namesOf(flags))} valued=${quoted(namesOf(valued))} ;;`;
  });
  const values = levels.flatMap(({ path, flags }) =>
    flags
      .filter(({ choices }) => choices.length > 0)
      .map(({ name, choices }) => `      ${quoted([path, name])}) offered=${quoted(choices)} ;;`),
  );
  return `_gridlark_level() {
  case $1 in
${lists.join('\n')}
  esac
}

_gridlark() {
  local IFS=$' \\t\\n' current=\${COMP_WORDS[COMP_CWORD]} level=gridlark
  local commands choices flags valued flag= offered= word i
  COMPREPLY=()
  _gridlark_level "$level"
  for ((i = 1; i < COMP_CWORD; i++)); do
    word=\${COMP_WORDS[i]}
    # Bash makes three words of --flag=value.
    if [[ -n $flag ]]; then [[ $word == = ]] || flag=
    elif [[ $word == -- ]]; then return 0
    elif [[ " $valued " == *" $word "* ]]; then flag=$word
    elif [[ " $commands " == *" $word "* ]]; then
      level="$level $word"
      _gridlark_level "$level"
    fi
  done
  if [[ -n $flag ]]; then
    [[ $current == = ]] && current=
    case "$level $flag" in
${values.join('\n')}
    esac
  elif [[ $current == -* ]]; then offered=$flags
  else offered="$commands $choices"
  fi
  for word in $offered; do
    [[ $word == "$current"* ]] && COMPREPLY+=("$word")
  done
  return 0
}

complete -o default -F _gridlark gridlark`;
}
