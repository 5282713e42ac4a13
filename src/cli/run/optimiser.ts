/**
 * While there is little to compute, V8's optimiser spends more time on its own threads than it saves,
 * and takes that time from the jobs.
 */
import { setFlagsFromString } from 'node:v8';

export function pauseOptimiser(): void {
  setFlagsFromString('--no-opt');
}

export function resumeOptimiser(): void {
  setFlagsFromString('--opt');
}
