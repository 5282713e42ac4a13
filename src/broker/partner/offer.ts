import type { OfferQuestion } from '../../api/partner.ts';
import type { Engine } from '../../engine/engine.ts';
import { TOP_PRIORITY, DEFAULT_PRIORITY } from '../../model/job.ts';
import type { PartnerOffer } from '../../model/reports.ts';
import { wholeMs } from '../../model/units.ts';
import type { JobAccess } from '../access/access.ts';
import { draftSpec } from '../engine-specs.ts';
import { lentName } from './lent-pools.ts';
import { span } from './news.ts';

/** Paper 001's rules. They take a site's speed and backlog and a job's priority, each from 0 to 1. */
export type SiteRater = (inputs: readonly number[]) => readonly (number | undefined)[];

export function offerFor(
  { needs, limitMs, priority = DEFAULT_PRIORITY, deadlineInMs }: OfferQuestion,
  access: JobAccess,
  engine: Engine,
  rateSite: SiteRater,
  nowMs: number,
): PartnerOffer | undefined {
  const terms = {
    ...needs,
    priority,
    limitMs: limitMs && wholeMs(limitMs),
    deadlineMs: deadlineInMs === undefined ? undefined : nowMs + Math.floor(deadlineInMs),
  };
  const specs = [draftSpec({ name: 'job', needs: terms }, access, nowMs)];
  if (engine.whyNoPool(specs[0]!)) return undefined;
  const { promise, forecast = engine.forecast(specs, nowMs) } = engine.quote(specs, nowMs);
  if (!forecast) return undefined;

  const { speed, price } = forecast.pool;
  const startInMs = span(nowMs, forecast.startMs);
  const finishInMs = span(nowMs, forecast.finishMs);
  // A partner knows no other's site, so its scales are fixed: speed 1 is medium, and so is a wait
  // as long as the run.
  const [score = 0] = rateSite([
    speed / (1 + speed),
    startInMs / Math.max(1, finishInMs),
    priority / TOP_PRIORITY,
  ]);
  const pool = lentName(forecast.pool.site, forecast.pool);
  return { pool, score, startInMs, finishInMs, price, probability: promise?.probability };
}
