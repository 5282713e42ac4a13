/** The `job` script in an attempt's directory, which becomes the user's command. */
import type { Reach } from '../../model/grid.ts';
import type { Launch } from '../site.ts';
import {
  exportAll,
  isShellName,
  octal,
  overwrite,
  quote,
  quoteAll,
  sitePath,
} from './shell-text.ts';

/** Variables that the job's shell sets itself. */
const SHELL_OWN = /^(PWD|OLDPWD|OPTIND|IFS|SHLVL|_)$/;

/** Logs that are capped go through pipes, which the supervisor has opened. */
const TO_SUPERVISOR = '>&7 2>&8 7>&- 8>&-';

/** @param describeJob is shell text that corrects a batch system's variables. It runs in the job's directory. */
export function jobScript(
  { command, directory, files, umask, batchScript }: Launch,
  environment: Readonly<Record<string, string>>,
  { setup, maxLogBytes }: Reach,
  describeJob = '',
): string {
  const variables = Object.entries(environment).filter(([name]) => !SHELL_OWN.test(name));
  const program = command[0] ?? '';
  // Only `env` can set a name that the shell cannot, and it would take `a=b` for one more of them.
  const odd = variables.filter(([name]) => !isShellName(name) && !program.includes('='));
  const prefix = odd.length > 0 ? ['env', '--', ...odd.map((pair) => pair.join('='))] : [];
  const reached = (stage: string) => `${overwrite('"$gridlark_attempt/stage"', stage)} || exit`;
  const refuse = (stage: 'missing' | 'forbidden', code: number) =>
    `{ ${reached(stage)}; printf 'gridlark: %s\\n' ${quote(cannotRun(stage, program))} >&2; exit ${code}; }`;
  const check = program.includes('/')
    ? `[ -e ${quote(program)} ] || ${refuse('missing', 127)}
[ -x ${quote(program)} ] || ${refuse('forbidden', 126)}`
    : `command -v -- ${quote(program)} >/dev/null || ${refuse('missing', 127)}`;
  return `gridlark_attempt=$1
set --
exec </dev/null ${maxLogBytes ? TO_SUPERVISOR : '>>"$gridlark_attempt/out" 2>>"$gridlark_attempt/err"'}
${umask === undefined ? '' : `umask ${octal(umask)}`}
${reached('directory')}
cd ${files ? '"$gridlark_attempt/work"' : sitePath(directory)} || exit 126
${describeJob}
${batchScript ? 'export GRIDLARK_SCRIPT_DIR="$gridlark_attempt"' : ''}
${exportAll(Object.fromEntries(variables))}
${setup ? `${reached('setup')}\nset -e\neval ${quote(setup)}\nset +e` : ''}
${check}
${reached('command')}
exec ${quoteAll([...prefix, ...command])}
`;
}

export function cannotRun(stage: 'missing' | 'forbidden', program = ''): string {
  if (stage === 'missing') return `command not found: ${program}`;
  return `permission denied: ${program}; is it executable?`;
}
