import { generated, rewritten } from './outcomes.js';
import { dataPath } from './support.js';

const JOBS = 30_000;

/** A log, and the first job of the slice. Learning by replay was not tuned on these. */
const SLICES = [
  ['ctc', 'CTC-SP2-1996-3.1-cln', 47_000],
  ['hpc2n', 'HPC2N-2002-2.2-cln', 110_000],
  ['curie', 'CEA-Curie-2011-2.1-cln', 60_000],
  ['curie', 'CEA-Curie-2011-2.1-cln', 240_000],
  ['ricc', 'RICC-2010-2', 100_000],
  ['ricc', 'RICC-2010-2', 350_000],
];

/** Other parts of the archive's logs, with the same kind of deadlines as those in `deadlines/`. */
export function otherSlices() {
  return SLICES.map(([name, file, from]) => {
    const log = dataPath('logs', `${file}.swf.gz`);
    const whole = generated(name, '--from', log, '--deadlines', '100');
    return rewritten(whole, `${name} from ${from}`, (rows) => rows.slice(from, from + JOBS));
  });
}
