/** Files go to and from a site as tar streams. This is what both directions, and all kinds of site, share. */
import { posix } from 'node:path';
import { GridlarkError } from '../../model/errors.ts';
import { some } from '../../model/words.ts';
import type { EndReport } from '../site.ts';

/** It would recur, and so fails the attempt. Any other error is a broken transfer, which may be tried again. */
export const failure = (message: string) => new GridlarkError('failed', message);

/** One spelling for each relative path. */
export const tidyPath = (path: string) => posix.normalize(path).replace(/\/$/, '');

/** A job that claims success has failed if it left out an output. */
export function withMissingOutputs(report: EndReport, missing: readonly string[]): EndReport {
  if (missing.length === 0 || report.exitCode !== 0) return report;
  return withUndeliveredOutputs(report, `it did not write its output ${some(missing)}`);
}

/** A job that was stopped, or reached its limit, keeps that as its end. */
export function withUndeliveredOutputs(report: EndReport, detail: string): EndReport {
  return report.how === 'exited' ? { ...report, how: 'failed', detail } : report;
}
