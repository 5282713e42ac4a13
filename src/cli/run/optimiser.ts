import { setFlagsFromString } from 'node:v8';

/**
 * For a wait with little to compute. V8's optimiser would spend more time on its own threads than it
 * saved, and take that from the jobs. Code that it has optimised already stays so.
 */
export async function withoutOptimiser<T>(wait: () => Promise<T>): Promise<T> {
  setFlagsFromString('--no-opt');
  try {
    return await wait();
  } finally {
    setFlagsFromString('--opt');
  }
}
