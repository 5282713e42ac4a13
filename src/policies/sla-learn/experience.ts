/** What the policy keeps across restarts. */
import { z } from 'zod';
import { savedPromiser } from '../promising/saved.ts';
import { count, share, stateReader } from '../saved-state.ts';
import { ACTIONS } from './actions.ts';
import { FEATURES, SEEDS } from './situations.ts';

export const VERSION = 2;

const action = z.enum(ACTIONS);
const systemStatus = z.object({ utilisation: share, balance: share });
const requestStatus = z.object({ satisfaction: share, completion: share });

/** Equation 5. The features hold the three means and both statuses as they were before the action. */
const record = z.object({
  features: z.record(z.enum(FEATURES), share),
  action,
  slotMs: count,
  after: systemStatus,
  outcome: requestStatus,
});

/** The mean results of one action in one situation. Trials are shared out when clusters change. */
const tally = z.object({ trials: count, user: share, system: share });

const kind = z.int().min(0).max(SEEDS.length);

const cluster = z.object({
  kind,
  centre: z.partialRecord(z.enum(FEATURES), share),
  /** The action to take until another has proved better. */
  guess: action,
  tallies: z.partialRecord(action, tally),
});

/** In one kind of situation, how many more deadlines each action put at risk than the batch's best, on average. */
const riskTally = z.object({ kind, batches: count, extra: z.record(action, count) });

const rate = z
  .object({ accepted: count, asked: count.min(1) })
  .refine(({ accepted, asked }) => accepted <= asked, 'more were accepted than asked');

const experience = z.object({
  version: z.literal([1, VERSION]),
  /** The seeded situations come first. */
  clusters: z
    .array(cluster)
    .refine(
      (clusters) => SEEDS.every(({ number }, index) => clusters[index]?.kind === number),
      'the six seeded situations must come first',
    ),
  /** Absent until the actions have been compared on some batch. */
  risks: z.array(riskTally).optional(),
  records: z.array(record),
  sinceClustering: count,
  requests: z.object({ status: requestStatus, first: rate, second: rate }),
  /** Jobs completed and utilisation, for each hour in which the grid did something. */
  hours: z.array(z.tuple([count, share])),
  promises: savedPromiser,
});

export type SystemStatus = z.infer<typeof systemStatus>;
export type RequestStatus = z.infer<typeof requestStatus>;
export type ExperienceRecord = z.infer<typeof record>;
export type Tally = z.infer<typeof tally>;
export type RiskTally = z.infer<typeof riskTally>;
export type Cluster = z.infer<typeof cluster>;
export type Experience = z.infer<typeof experience>;

export const parseExperience = stateReader('sla-learn', experience, VERSION);
