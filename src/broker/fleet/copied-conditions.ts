/** The sites' conditions, for an engine on another thread. */
import type { SavedWaits } from '../../engine/waits/saved.ts';
import { WaitModel } from '../../engine/waits/wait-model.ts';
import type { QueueReport } from '../../model/reports.ts';
import type { Fleet, SiteCondition } from './fleet.ts';

/** A saved model leaves out the queue, so the latest report goes with it. */
interface CopiedModel {
  readonly cpus: number | undefined;
  readonly saved: SavedWaits;
  readonly report: QueueReport;
  readonly reportedMs: number;
}

export type CopiedConditions = ReadonlyMap<string, SiteCondition<CopiedModel>>;

export function conditionsForCopy(fleet: Fleet): CopiedConditions {
  return withModels(fleet.conditions(), (model, site, pool) => {
    const { report, reportedMs } = fleet.health(site)!;
    return {
      cpus: fleet.waits(site)!.cpusOf(pool),
      saved: model.saveForForecasts(),
      report: report!.queues![pool]!,
      reportedMs: reportedMs!,
    };
  });
}

export function restoreConditions(copied: CopiedConditions): Map<string, SiteCondition> {
  return withModels(copied, ({ cpus, saved, report, reportedMs }) => {
    const model = new WaitModel(cpus, saved);
    model.onReport(report, reportedMs);
    return model;
  });
}

function withModels<From, To>(
  conditions: ReadonlyMap<string, SiteCondition<From>>,
  convert: (model: From, site: string, pool: string) => To,
): Map<string, SiteCondition<To>> {
  return new Map(
    [...conditions].map(([site, { availability, queues }]) => {
      const converted = [...queues].map(
        ([pool, model]) => [pool, convert(model, site, pool)] as const,
      );
      return [site, { availability, queues: new Map(converted) }];
    }),
  );
}
