import { mean, sampleStandardDeviation } from 'simple-statistics';
import { simulate, type Grid, type Summary } from '../index.ts';
import { Random } from '../methods/random.ts';
import { studentT95 } from '../methods/student-t.ts';
import type { Claim, Table } from '../model/findings.ts';
import { HOUR_MS, MINUTE_MS } from '../model/units.ts';
import type { Scenario } from '../model/workload.ts';
import { watched } from '../policies/shared/insight.ts';
import { ACTIONS } from '../policies/sla-learn/actions.ts';
import { parseExperience, type Experience } from '../policies/sla-learn/experience.ts';
import { slaLearn } from '../policies/sla-learn/sla-learn.ts';
import { summarise } from '../policies/sla-learn/summary.ts';
import type { Paper } from './experiment.ts';

const SEEDS = [1, 2, 3, 4, 5];
const TRAINING_SEEDS = [11, 12, 13, 14, 15];
const JOBS = 3000;
const MODES = ['learn', 'trained', 'seeded', ...ACTIONS] as const;

type Mode = (typeof MODES)[number];
/** What the learner knows of the actions. Run times are left out, since the other rows start without them. */
type Learnt = Partial<Pick<Experience, 'clusters' | 'risks' | 'records'>>;

const GRID: Grid = {
  sites: [
    { name: 'slow', cpus: 32, speed: 1, price: 1 },
    { name: 'medium', cpus: 16, speed: 1.5, price: 2 },
    { name: 'fast', cpus: 16, speed: 2, price: 4 },
  ].map(({ name, cpus, speed, price }) => ({
    name,
    price,
    bytesPerSecond: 1e7,
    pools: [{ name, cpus, speed }],
  })),
};

const METHOD = `Our own experiment: the mean over ${SEEDS.length} seeds of ${JOBS} jobs on three unequal sites, with busy and quiet spells. "learn" starts with no experience, "trained" with that of ${TRAINING_SEEDS.length} other seeds, "seeded" keeps to the paper's six rules, and the rest always take one action.`;

export const slaLearnPaper: Paper = {
  id: '000',
  policy: 'sla-learn',
  authors: 'Rashida and Rahmani',
  title: 'A SLA-Aware Scheduling Architecture in Grid System Using Learning Techniques',
  reproduce() {
    const learnt = TRAINING_SEEDS.reduce<Learnt>(
      (before, seed) => run('learn', seed, before).learnt,
      {},
    );
    const runs = new Map(
      MODES.map((mode) => [
        mode,
        SEEDS.map((seed) => (mode === 'trained' ? run('learn', seed, learnt) : run(mode, seed))),
      ]),
    );
    const figures = (mode: Mode, read: (summary: Summary) => number) =>
      runs.get(mode)!.map(({ summary }) => read(summary));
    const table = (title: string, read: (summary: Summary) => number): Table => ({
      title,
      method: METHOD,
      rows: MODES.map((label) => ({ label, ours: mean(figures(label, read)) })),
    });

    const missed = ({ deadlines }: Summary) => (100 * deadlines.missed) / deadlines.total;
    const missesFewer = (claim: string, mode: Mode, rival: Mode): Claim => {
      const [ours, theirs] = [figures(mode, missed), figures(rival, missed)];
      const gains = ours.map((share, index) => theirs[index]! - share);
      const margin =
        (studentT95(gains.length - 1) * sampleStandardDeviation(gains)) / Math.sqrt(gains.length);
      return {
        claim,
        holds: mean(gains) > margin,
        evidence: `${mode} misses ${mean(ours).toFixed(2)}% and ${rival} ${mean(theirs).toFixed(2)}%; a gap under ${margin.toFixed(2)} points could be chance`,
      };
    };
    const [bestFixed] = [...ACTIONS].sort(
      (a, b) => mean(figures(a, missed)) - mean(figures(b, missed)),
    );

    const lines = runs.get('learn')!.flatMap(({ experience }) => experience.line ?? []);
    const fitted = (part: 'intercept' | 'slope' | 'rSquared') =>
      mean(lines.map((line) => line[part]));
    return {
      tables: [
        table('Deadlines missed, in percent', missed),
        table('Mean wait, in seconds', (summary) => summary.meanWait),
        table('Load deviation, in points', (summary) => 100 * summary.loadDeviation),
        {
          title: 'Utilisation against the jobs completed in an hour',
          method:
            'The least-squares line through the hours of each run of "learn"; the mean over the seeds.',
          mixed: true,
          rows: [
            { label: 'intercept', ours: fitted('intercept') },
            { label: 'slope', ours: fitted('slope') },
            { label: 'R squared', ours: fitted('rSquared') },
          ],
        },
      ],
      claims: [
        missesFewer(
          'Choosing the action by situation serves users better than any one action.',
          'learn',
          bestFixed!,
        ),
        missesFewer('Experience improves on the six seeded rules.', 'learn', 'seeded'),
        {
          claim: 'Utilisation rises along a line with the number of completed jobs.',
          holds: lines.every(({ slope }) => slope > 0) && fitted('rSquared') > 0.5,
          evidence: `the line explains ${(100 * fitted('rSquared')).toFixed(0)}% of the variance, and we ask for half`,
        },
      ],
      choices: runs.get('learn')![0]!.choices,
      notes: [
        'The paper reports no experiment, so there is no published figure.',
        'These jobs are much alike in size, which favours the line. To fit it to a log of your own, use "gridlark experience train" and then "gridlark experience show".',
      ],
    };
  },
};

function run(action: Exclude<Mode, 'trained'>, seed: number, before: Learnt = {}) {
  const { policy, instance } = watched(startingWith(before));
  const { summary } = simulate(slaLearnScenario(new Random(seed)), {
    grid: GRID,
    policy,
    seed,
    settings: { action },
  });
  const saved = instance().save!();
  const { clusters, risks, records } = parseExperience(saved);
  const learnt: Learnt = { clusters, risks, records };
  return { summary, learnt, experience: summarise(saved), ...instance().insight!() };
}

function startingWith(learnt: Learnt): typeof slaLearn {
  return {
    ...slaLearn,
    create(settings, context) {
      const policy = slaLearn.create(settings, context);
      policy.restore!({ ...parseExperience(policy.save!()), ...learnt });
      return policy;
    },
  };
}

/** Twelve hours at about the grid's full power, then twelve at a third of that. Jobs come in small bursts. */
export function slaLearnScenario(random: Random, count = JOBS): Scenario {
  let submitMs = 0;
  const jobs = Array.from({ length: count }, (_, index) => {
    const meanGapMs = (submitMs % (24 * HOUR_MS) < 12 * HOUR_MS ? 5 : 15) * MINUTE_MS;
    if (random.next() < 1 / 3) submitMs += Math.round(-Math.log(1 - random.next()) * meanGapMs);
    const runtimeMs = Math.round(random.between(5, 85) * MINUTE_MS);
    const limitMs = Math.round(runtimeMs * random.between(1, 2));
    const laxity = random.pick([0.2, 0.6, 2, 5, undefined]);
    return {
      id: String(index + 1),
      user: `user-${random.below(10)}`,
      cpus: random.pick([1, 1, 2, 4, 8]),
      submitMs,
      runtimeMs,
      limitMs,
      deadlineMs: laxity && submitMs + Math.round(limitMs * (1 + laxity)),
      priority: random.pick([20, 50, 90]),
      origin: random.pick(GRID.sites).name,
      inputBytes: random.below(6e9),
      restartable: random.next() < 0.5,
    };
  });
  return { grid: GRID, jobs };
}
