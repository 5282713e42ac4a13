/** The broker's log, on standard error. */
import { Option, type Command } from 'commander';
import { pino, stdTimeFunctions, type Level, type Logger } from 'pino';
import { complain, printable } from './print.ts';

export interface LogFlags {
  readonly logLevel?: Level;
  readonly logFormat?: 'text' | 'json';
}

type Line = Record<'time' | 'level' | 'msg', string> & { readonly atRisk?: boolean };

export function withLogFlags(command: Command): Command {
  return command
    .addOption(
      new Option(
        '--log-level <level>',
        'the least level to log (default: info); debug adds each job and request',
      ).choices(['debug', 'info', 'warn', 'error']),
    )
    .addOption(new Option('--log-format <format>', '(default: text)').choices(['text', 'json']));
}

/** @param asText words a line for a terminal, or leaves it out. */
export function createLog(
  { logLevel: level = 'info', logFormat }: LogFlags,
  asText = ({ time, level, msg }: Line): string | undefined =>
    `${time} ${level.toUpperCase()} ${printable(msg)}`,
): Logger {
  const formatters = { level: (label: string) => ({ level: label }) };
  const text = {
    write(line: string) {
      const message = asText(JSON.parse(line) as Line);
      if (message !== undefined) complain(message);
    },
  };
  const options = { level, base: null, timestamp: stdTimeFunctions.isoTime, formatters };
  return pino(options, logFormat === 'json' ? process.stderr : text);
}
