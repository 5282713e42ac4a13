/** Files go to and from a site as tar streams. This is what both directions, and all kinds of site, share. */
import { isUtf8 } from 'node:buffer';
import { posix } from 'node:path';
import { GridlarkError } from '../../model/errors.ts';
import { listSome } from '../../model/words.ts';
import type { EndReport } from '../site.ts';

/** An error that would recur, and so fails the attempt. Any other error is a broken transfer, which may be tried again. */
export const failure = (message: string) => new GridlarkError('failed', message);

/** Catches a `failure` of an attempt that has no result, so that the next attempt need not wait for its logs. */
export function ignoreFailure(error: unknown): void {
  if (!(error instanceof GridlarkError)) throw error;
}

/** One spelling for each relative path. */
export const tidyPath = (path: string) => posix.normalize(path).replace(/\/$/, '');

/** Why a file cannot be transferred under this name, if it cannot. As text, two such names could become one. */
export function invalidNameReason(name: Buffer): string | undefined {
  if (isUtf8(name)) return undefined;
  const escaped = name
    .toString('latin1')
    .replace(/[^ -~]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16).padStart(2, '0')}`);
  return `${escaped} has a name that is not UTF-8`;
}

/** Turns a successful end into a failure if an output is missing. */
export function withMissingOutputs(report: EndReport, missing: readonly string[]): EndReport {
  if (missing.length === 0 || report.exitCode !== 0 || report.how !== 'exited') return report;
  return { ...report, how: 'failed', detail: `it did not write its output ${listSome(missing)}` };
}
