/** By their numbers on Linux, from 1. */
export const SIGNALS =
  `HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP TTIN
  TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS`.split(/\s+/);

/** Those that a job may ask for as a warning. A program can catch each, and no site uses them for anything else. */
export const WARNING_SIGNALS = [
  'USR1',
  'USR2',
  'TERM',
  'INT',
  'HUP',
  'QUIT',
  'ALRM',
  'XCPU',
] as const;

/** The usual name of a signal that is given by a name, with or without `SIG`, or by its number on Linux. */
export function signalName(word: string): string {
  return (
    (/^\d\d?$/.test(word) && SIGNALS[Number(word) - 1]) || word.toUpperCase().replace(/^SIG/, '')
  );
}
