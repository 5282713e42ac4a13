import { Argument, type Command } from 'commander';
import { bashScript } from '../completion/bash.ts';
import { fishScript } from '../completion/fish.ts';
import { levelsOf } from '../completion/levels.ts';
import { zshScript } from '../completion/zsh.ts';
import { withExample } from '../flags/readers.ts';
import { print } from '../output/print.ts';

const SCRIPTS = { bash: bashScript, zsh: zshScript, fish: fishScript };

export function define(command: Command): void {
  command
    .description('print the script with which a shell completes commands and flags')
    .addArgument(new Argument('<shell>').choices(Object.keys(SCRIPTS)))
    .action((shell: keyof typeof SCRIPTS) => print(SCRIPTS[shell](levelsOf(command.parent!))));
  withExample(
    command,
    'completion bash > ~/.local/share/bash-completion/completions/gridlark',
    'completion zsh > "${fpath[1]}/_gridlark"',
    'completion fish > ~/.config/fish/completions/gridlark.fish',
  );
}
