import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { formatGrid } from '../../formats/grid-writer.ts';
import type { Grid } from '../../model/grid.ts';
import { holdsOther, makeOutDirectory } from './directory.ts';
import { complain } from './print.ts';

const ABOUT = [
  "Inferred from a log. Each pool is as large as its partition's peak use; the real one may be larger.",
  'Edit it, and pass it with --grid.',
];

const ABOUT_FEATURES = [
  'A job stays in the pools that list its cluster/partition as a feature.',
  'For partitions that share their nodes, keep one pool and list them all in it.',
];

export function formatInferredGrid(grid: Grid): string {
  const keepsJobs = grid.sites[0]!.pools[0]!.features !== undefined;
  return formatGrid(grid, keepsJobs ? [...ABOUT, ...ABOUT_FEATURES] : ABOUT);
}

/** Writes the inferred grid for the user to edit. An existing file is never replaced. */
export function offerInferredGrid(grid: Grid, out: string | undefined): void {
  if (out === undefined) return complain('--out would write that grid to a file, for editing');
  const [path, text] = [join(out, 'grid.yaml'), formatInferredGrid(grid)];
  if (holdsOther(path, text)) {
    return complain(
      `${path} holds another grid, which was neither used nor replaced; pass it with --grid, or delete it`,
    );
  }
  makeOutDirectory(out);
  writeFileSync(path, text);
  complain(`that grid is in ${path}; edit it, and pass it with --grid`);
}
