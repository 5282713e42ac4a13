import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { user } from './support/cli.ts';
import { describeWith } from './support/needs.ts';

/** For each line: words that must be offered, and one that must not. */
const CASES = [
  ['gridlark ', ['jobs', 'submit', 'completion'], 'add'],
  ['gridlark jobs --', ['--watch', '--state'], '--deadline'],
  ['gridlark submit --cpus 2 --de', ['--deadline'], '--time'],
  ['gridlark jobs --name show --state ', ['running', 'failed'], 'notes.txt'],
  ['gridlark member ', ['add', 'remove'], 'jobs'],
  ['gridlark member add ada --', ['--group'], '--watch'],
  ['gridlark completion ', ['bash', 'zsh', 'fish'], 'notes.txt'],
  ['gridlark submit -- prog --de', [], '--deadline'],
];

/** Each prints a line of offers for each of its arguments. */
const DRIVERS = {
  bash: [
    ['--norc', '-c'],
    `source ./script
    for line in "$0" "$@"; do
      read -ra COMP_WORDS <<<"$line"
      [[ $line == *' ' ]] && COMP_WORDS+=('')
      COMP_CWORD=$((\${#COMP_WORDS[@]} - 1))
      $(complete -p gridlark | sed 's/.*-F \\([^ ]*\\).*/\\1/')
      echo "\${COMPREPLY[*]}"
    done`,
  ],
  fish: [
    ['--no-config', '-c'],
    'source ./script; for line in $argv; echo (complete -C $line | cut -f1); end',
  ],
  // Zsh completes only in its line editor, so this starts one, and notes what `compadd` matches.
  zsh: [
    ['-f', '-c'],
    `cat >setup <<'END'
    source ./script
    compadd() {
      local -a found
      (( \${@[(I)-[ODA]*]} )) || { builtin compadd -O found "$@"; print -rn -- "$found " >>offers }
      builtin compadd "$@"
    }
    zle-line-init() {
      for BUFFER in "\${(@f)$(<lines)}"; do CURSOR=$#BUFFER; zle complete-word; print >>offers; done
      BUFFER="print fin''ished"
      zle accept-line
      zle -D zle-line-init
    }
    zle -N zle-line-init
    unsetopt auto_list auto_menu
END
    print -l "$0" "$@" >lines
    zmodload zsh/zpty
    zpty shell TERM=vt100 zsh -fi
    zpty -w shell 'source ./setup'
    zpty -r shell seen '*finished*'
    zpty -d shell
    cat offers`,
  ],
};

describeWith(['shells'], 'completion', () => {
  test.for(Object.keys(DRIVERS))('%s offers commands, flags and their choices', async (shell) => {
    const { ok, write, directory } = user();
    write('script', await ok('completion', shell));
    write('notes.txt');
    const [flags, driver] = DRIVERS[shell];
    const offers = execFileSync(shell, [...flags, driver, ...CASES.map(([line]) => line)], {
      cwd: directory,
      env: { PATH: process.env.PATH, HOME: directory },
      encoding: 'utf8',
      timeout: 120_000,
    }).split('\n');
    expect(offers).toHaveLength(CASES.length + 1);
    CASES.forEach(([line, wanted, unwanted], index) => {
      const words = offers[index].split(' ');
      expect(words, line).toEqual(expect.arrayContaining(wanted));
      expect(words, line).not.toContain(unwanted);
    });
  });
});
