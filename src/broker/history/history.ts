import type { WhatIfAnswer, WhatIfChoices, WhatIfRequest } from '../../api/what-if.ts';
import { GridlarkError, type ErrorCode } from '../../model/errors.ts';
import { siteNamed, type Grid } from '../../model/grid.ts';
import { requireOwner, type Caller } from '../caller.ts';
import type { Fleet } from '../fleet.ts';

/** Work on the whole history, which is too slow for the broker's thread. */
export interface HistoryTask {
  readonly grid: Grid;
  /** The sites that see the broker's probe file. */
  readonly seeingProbe: readonly string[];
  /** Only this member's jobs. */
  readonly member?: string;
  /** Without it, the history is written as a workload. */
  readonly change?: WhatIfRequest;
}

/** An error loses its class on the way between threads, so a user's is sent as data. */
export type HistoryResult =
  { readonly done: string | WhatIfAnswer } | { readonly code: ErrorCode; readonly message: string };

export interface HistoryOptions {
  readonly whatIfChoices: WhatIfChoices;
  readonly studyHistory: (task: HistoryTask, abandoned: AbortSignal) => Promise<HistoryResult>;
}

/** What the broker has run, to take away or to replay. */
export class History {
  constructor(
    private readonly fleet: Fleet,
    private readonly options: HistoryOptions,
  ) {}

  get choices(): WhatIfChoices {
    return this.options.whatIfChoices;
  }

  async asCsv({ member }: Caller, abandoned: AbortSignal): Promise<string> {
    return (await this.study({ member: member ?? undefined }, abandoned)) as string;
  }

  async whatIf(
    caller: Caller,
    change: WhatIfRequest,
    abandoned: AbortSignal,
  ): Promise<WhatIfAnswer> {
    requireOwner(caller, "replay everyone's jobs");
    if (change.extraPool) siteNamed(this.fleet.grid, change.extraPool.site);
    return (await this.study({ change }, abandoned)) as WhatIfAnswer;
  }

  private async study(task: Pick<HistoryTask, 'member' | 'change'>, abandoned: AbortSignal) {
    const { grid } = this.fleet;
    const seeingProbe = grid.sites
      .map(({ name }) => name)
      .filter((name) => this.fleet.seesProbe(name));
    const result = await this.options
      .studyHistory({ ...task, grid, seeingProbe }, abandoned)
      .catch((error: unknown) => {
        throw abandoned.aborted ? new GridlarkError('conflict', 'the request was given up') : error;
      });
    if ('code' in result) throw new GridlarkError(result.code, result.message);
    return result.done;
  }
}
