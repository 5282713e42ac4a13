import { createReadStream } from 'node:fs';
import { mkdtemp, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import type { WhatIfAnswer, WhatIfChoices, WhatIfRequest } from '../../api/what-if.ts';
import { GridlarkError, type ErrorCode } from '../../model/errors.ts';
import { siteNamed } from '../../model/grid.ts';
import { requireOwner, type Caller } from '../access/caller.ts';
import type { KnownGrid } from '../access/access.ts';
import type { BrokerParts } from '../broker.ts';

/** To write one member's history, or everyone's, to a file as a workload; or to replay it with a change. */
type HistoryRequest =
  { readonly member: string | null; readonly csvPath: string } | { readonly change: WhatIfRequest };

/** Work on the whole history, which is too slow for the broker's thread. */
export type HistoryTask = HistoryRequest & KnownGrid;

/** The result, or a user's error as data, because an error loses its class between threads. */
export type HistoryResult =
  { readonly done: WhatIfAnswer | null } | { readonly code: ErrorCode; readonly message: string };

/** The jobs that the broker has run, to export or to replay. */
export class History {
  constructor(private readonly parts: BrokerParts) {}

  get choices(): WhatIfChoices {
    return this.parts.whatIfChoices;
  }

  /** The history as CSV. It is written to a temporary file first, so that a slow reader holds no snapshot open. */
  async asCsv(
    { member }: Caller,
    abandoned: AbortSignal,
  ): Promise<{ bytes: number; csv: Readable }> {
    const directory = await mkdtemp(join(tmpdir(), 'gridlark-export-'));
    const discard = () => rm(directory, { recursive: true, force: true }).catch(this.parts.onFault);
    try {
      const csvPath = join(directory, 'history.csv');
      await this.read({ member, csvPath }, abandoned);
      const { size: bytes } = await stat(csvPath);
      return { bytes, csv: createReadStream(csvPath).on('close', () => void discard()) };
    } catch (error) {
      await discard();
      throw error;
    }
  }

  async whatIf(
    caller: Caller,
    change: WhatIfRequest,
    abandoned: AbortSignal,
  ): Promise<WhatIfAnswer> {
    requireOwner(caller, "replay everyone's jobs");
    if (change.extraPool) siteNamed(this.parts.fleet.grid, change.extraPool.site);
    return (await this.read({ change }, abandoned))!;
  }

  private async read(task: HistoryRequest, abandoned: AbortSignal) {
    const { grid, seeingProbe } = this.parts.fleet;
    const result = await this.parts
      .readHistory({ ...task, grid, seeingProbe }, abandoned)
      .catch((error: unknown) => {
        throw abandoned.aborted ? new GridlarkError('conflict', 'the request was given up') : error;
      });
    if ('code' in result) throw new GridlarkError(result.code, result.message);
    return result.done;
  }
}
