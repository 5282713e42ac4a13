import type { Flag, Level } from './levels.ts';

const quoted = (text: string) => `'${text.replace(/[\\']/g, '\\$&')}'`;

export function fishScript(levels: readonly Level[]): string {
  return `function __gridlark_at
    set -l levels ${levels.map(({ path }) => quoted(path)).join(' ')}
    set -l level gridlark
    set -l words (commandline -opc)
    for word in $words[2..-1]
        contains -- $word --; and return 1
        contains -- "$level $word" $levels; and set level "$level $word"
    end
    test "$level" = "$argv"
end

complete -c gridlark -e
${levels.flatMap(linesOf).join('\n')}`;
}

function linesOf({ path, commands, flags, choices }: Level): string[] {
  return [
    ...commands.map(({ name, description }) => `-f -a ${quoted(name)} -d ${quoted(description)}`),
    ...(choices.length > 0 ? [`-f -a ${quoted(choices.join(' '))}`] : []),
    ...flags.map(optionsFor),
  ].map((options) => `complete -c gridlark -n ${quoted(`__gridlark_at ${path}`)} ${options}`);
}

function optionsFor({ name, description, takesValue, choices }: Flag): string {
  const flag = name.startsWith('--') ? `-l ${name.slice(2)}` : `-s ${name.slice(1)}`;
  const value = choices.length > 0 ? ` -x -a ${quoted(choices.join(' '))}` : ' -r';
  return `${flag}${takesValue ? value : ''} -d ${quoted(description)}`;
}
