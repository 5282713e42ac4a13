import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { scratch } from '../../../test/support/scratch.ts';
import { afterOwnSetup, commandOf } from './command.ts';

const VALUES = [
  'plain',
  '',
  'a  b',
  `it's "$(touch a)" \`touch b\`; touch c \\ * $HOME {x} #`,
  'two\nlines',
  '-n',
];

const task = (x) => ({ task: 3, argument: null, row: { x } });
const run = ([program, ...args], cwd) =>
  execFileSync(program, args, { cwd, encoding: 'utf8', stdio: 'pipe' });

test.for([
  `printf '<%s>' {x}`,
  `printf %s '<'{x}\\>`,
  `printf %s "<{x}>"`,
  `printf %s '<{x}>'`,
  `printf %s "$(printf '<%s>' {x})"`,
  `printf %s "$(printf %s "<{x}>")"`,
  'v=`printf "<%s>" {x}`; printf %s "$v"',
  `# it's a comment\nprintf '<%s>' {x}`,
  `e=; printf '<%s>' $e{x}`,
  `v=$(cat <<E\n<{x}>\nE\n); printf %s "$v"`,
  `cat >/dev/null <<E\nit's\nE\nprintf '<%s>' {x}`,
  `v=$(cat <<-'E'\n\t<{x}>\n\tE\n); printf %s "$v"`,
  `case a in a) printf '<%s>' {x};; esac`,
  `: $(({task} << 1)); printf '<%s>' {x}`,
  `bash -c 'printf "<%s>" {x}'`,
  `f='<%s>'; true && timeout 60 \\\n bash -e \\\n -c "printf '$f' \\"{x}\\"" | cat`,
  `sh -c "printf $(echo %s) '<{x}>'"`,
  `b='>'; sh -c "sh -c 'printf %s \\"<{x}$b\\"'"`,
  `if true; then flock /dev/null -c 'printf "<%s>" {x}'; fi`,
  `flock /dev/null sh -c 'printf "<%s>" "$0"' {x}`,
  `trap 'printf "<%s>" {x}' EXIT`,
])('a value stays text in %j', (line) => {
  const cwd = scratch();
  for (const shell of [
    ['/bin/sh', '-c'],
    ['env', 'bash', '-o', 'pipefail', '-ec'],
  ])
    for (const x of VALUES)
      expect(run(commandOf({ command: [...shell, line], ...task(x) }), cwd)).toBe(`<${x}>`);
  expect(readdirSync(cwd)).toEqual([]);
});

test('arguments are filled as they are, and other braces are left', () => {
  const command = ['awk', '{print}', '${x}', 'a-{x}-{task}.{y}', '{}'];
  expect(commandOf({ command, ...task('$& {task}') })).toEqual([
    'awk',
    '{print}',
    '${x}',
    'a-$& {task}-3.{y}',
    '{}',
  ]);
});

test.for([
  ['echo $(({x} + 1))', 'a[$(touch a)]', 'not a whole number'],
  ['[[ {x} -gt 1 ]]', 'a[$(touch a)]', 'for a number'],
  [`cat <<'E'\n{x}\nE`, 'a\nE\ntouch b', 'would end the here-document'],
])('%j refuses a value that it would run', ([line, x, message]) => {
  expect(() => commandOf({ command: ['sh', '-c', line], ...task(x) })).toThrow(message);
});

test("a job's setup comes first, and one that fails or exits fails the job", () => {
  const withSetup = (setup) =>
    afterOwnSetup(['printenv', 'A'], { ...task('a b'), needs: { setup } });
  expect(run(withSetup('set -- other; export A={x}'))).toBe('a b\n');
  for (const setup of ['false; export A=1', 'export A=1; exit 0'])
    expect(() => run(withSetup(setup))).toThrow("the job's setup ended with status");
});
