import { badInput } from '../../model/errors.ts';

interface Service {
  readonly command: readonly string[];
  readonly directory: string;
  readonly variables: Readonly<Record<string, string>>;
}

/** The text of a systemd user unit. systemd expands % in every setting, and $ in a command's arguments only. */
export function unitOf({ command: [program = '', ...args], directory, variables }: Service) {
  if (/\p{Cc}/u.test(directory))
    throw badInput('a unit cannot name this directory, which has a control character');
  // systemd refuses these in a program's path, but not in an argument.
  const start = /["'\\\p{Cc}]/u.test(program)
    ? ['/usr/bin/env', ...[program, ...args].map(argument)]
    : [quoted(program), ...args.map(argument)];
  return [
    '[Unit]',
    'Description=Gridlark broker',
    '',
    '[Service]',
    `ExecStart=${start.join(' ')}`,
    // This setting takes no quotes. The slash protects a last space or backslash, and "-" lets the directory go.
    `WorkingDirectory=-${directory.replaceAll('%', '%%').replace(/[ \\]$/, '$&/')}`,
    ...Object.entries(variables).map((variable) => `Environment=${quoted(variable.join('='))}`),
    'Restart=on-failure',
    'RestartSec=5',
    '# Jobs and SSH connections outlive the broker, so systemd must stop nothing else.',
    'KillMode=process',
    '# Nor may one job that runs out of memory stop the broker.',
    'OOMPolicy=continue',
    '',
    '[Install]',
    'WantedBy=default.target',
    '',
  ].join('\n');
}

function argument(word: string): string {
  return quoted(word.replaceAll('$', () => '$$'));
}

function quoted(word: string): string {
  if (/^[\w/.:=,+-]+$/.test(word)) return word;
  const escaped = word
    .replace(/["\\]/g, '\\$&')
    .replace(/\p{Cc}/gu, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`)
    .replaceAll('%', '%%');
  return `"${escaped}"`;
}
