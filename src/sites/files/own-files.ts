/** Gridlark's own files, which may lie within a directory that a job takes along. */

export const PROBE_NAME = /^probe-[0-9a-f]{32}$/;
/** Begins the name of a directory that holds outputs while they arrive. */
export const INCOMING = '.gridlark-incoming-';

/** Going by the names in a directory. A broker's records hold tokens and its users' environments. */
export function isBrokersHome(names: readonly string[]): boolean {
  return names.some((name) => PROBE_NAME.test(name));
}

export function namesToCarry(names: readonly string[]): string[] {
  return isBrokersHome(names) ? [] : names.filter((name) => !name.startsWith(INCOMING));
}
