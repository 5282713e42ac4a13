/** Gridlark's own files, which may lie within a directory that is copied for a job. */

export const PROBE_NAME = /^probe-[0-9a-f]{32}$/;
/** Begins the name of a directory that holds outputs while they arrive. */
export const INCOMING = '.gridlark-incoming-';

/** Whether a directory with these names is a broker's home, which holds tokens and its users' environments. */
export function isBrokersHome(names: readonly string[]): boolean {
  return names.some((name) => PROBE_NAME.test(name));
}

export function namesToCarry(names: readonly string[]): string[] {
  return isBrokersHome(names) ? [] : names.filter((name) => !name.startsWith(INCOMING));
}
