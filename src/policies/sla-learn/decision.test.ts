import { expect, test } from 'vitest';
import { readSettings } from '../../create-policy.ts';
import { Random } from '../../methods/random.ts';
import { ACTIONS } from './actions.ts';
import { DecisionUnit, regroup } from './decision.ts';
import { satisfactionOf } from './monitor.ts';
import { slaLearn } from './sla-learn.ts';

const CALM = {
  deadline: 0.6,
  service: 0.5,
  priority: 0.5,
  tightness: 0.2,
  satisfaction: 1,
  completion: 1,
  utilisation: 0.3,
  balance: 0.9,
  scarcity: 0.1,
};

const unitWith = (settings = {}) =>
  new DecisionUnit(readSettings(slaLearn, { explore: 0, ...settings }), new Random(1));

function teach(unit, action, user, system, { times = 12, features = CALM } = {}) {
  const [outcome, after] = [
    { completion: user, satisfaction: user },
    { utilisation: system, balance: system },
  ];
  for (let time = 0; time < times; time++)
    unit.learn({ features, action, slotMs: 1000, outcome, after });
}

test.each([
  [1, 'make-room', { tightness: 0.8, priority: 0.9 }],
  [2, 'slow-down', { tightness: 0.8, utilisation: 0.9 }],
  [3, 'baco', { balance: 0.5 }],
  [4, 'auction', { utilisation: 0.9, scarcity: 0.8 }],
  [5, 'nearby', { tightness: 0.8 }],
  [6, 'pso', {}],
])('with no experience, situation %i takes the action %s', (number, action, features) => {
  expect(unitWith().choose({ ...CALM, ...features })).toEqual({
    action,
    reason: expect.stringMatching(`^situation ${number} .*seeded action`),
  });
});

test('an unforeseen situation starts one cluster, with the action of its neighbours', () => {
  const unit = unitWith();
  const unforeseen = { ...CALM, tightness: 0.8, utilisation: 0.9, scarcity: 0.6, priority: 0.3 };
  expect(unit.choose(unforeseen)).toEqual({
    action: 'slow-down',
    reason: expect.stringMatching(/^situation L1 .*guessed/),
  });
  unit.choose({ ...unforeseen, service: 0.6 });
  expect(unit.save().clusters).toHaveLength(7);
});

test('an action displaces the seeded one only after enough trials, and only where it was tried', () => {
  const unit = unitWith();
  teach(unit, 'pso', 0.5, 0.5);
  teach(unit, 'baco', 0.9, 0.5, { times: 9 });
  expect(unit.choose(CALM).action).toBe('pso');
  teach(unit, 'baco', 0.9, 0.5, { times: 1 });
  expect(unit.choose(CALM)).toEqual({
    action: 'baco',
    reason: expect.stringContaining('done best'),
  });
  expect(unit.choose({ ...CALM, tightness: 0.8 }).action).toBe('nearby');
});

test("the system's goals count only between actions that serve users equally", () => {
  const unit = unitWith();
  teach(unit, 'pso', 0.8, 0.1);
  teach(unit, 'baco', 0.7, 1);
  expect(unit.choose(CALM).action).toBe('pso');
  teach(unit, 'auction', 0.79, 0.5);
  expect(unit.choose(CALM).action).toBe('auction');
});

/** Every action risks `others` deadlines, but for those named. */
function warn(unit, named, { times = 30, others = 1 } = {}) {
  const risks = { ...Object.fromEntries(ACTIONS.map((action) => [action, others])), ...named };
  for (let time = 0; time < times; time++) unit.learnRisks(CALM, () => risks);
}

test('an action that risks deadlines is dropped after 30 batches, in every cluster of that kind only', () => {
  const unit = unitWith({ radius: 0.01 });
  warn(unit, { baco: 0 }, { times: 29 });
  expect(unit.choose(CALM).action).toBe('pso');
  warn(unit, { baco: 0 }, { times: 1 });
  expect(unit.choose({ ...CALM, service: 0.9 })).toEqual({
    action: 'baco',
    reason: expect.stringContaining('fewest deadlines at risk'),
  });
  expect(unit.choose({ ...CALM, tightness: 0.8 }).action).toBe('nearby');
});

test('a batch that is hard for every action counts against none, and a small gap is ignored', () => {
  const unit = unitWith();
  warn(unit, {}, { times: 99, others: 40 });
  warn(unit, { baco: 0 }, { times: 1 });
  expect(unit.save().risks[0].extra.pso).toBeCloseTo(0.01);
  expect(unit.choose(CALM).action).toBe('pso');
});

test('good results for its own batch do not excuse an action that risks later deadlines', () => {
  const unit = unitWith();
  teach(unit, 'pso', 0.5, 0.5);
  teach(unit, 'auction', 0.7, 0.5);
  teach(unit, 'nearby', 0.9, 0.5);
  warn(unit, { pso: 0, auction: 0 });
  expect(unit.choose(CALM).action).toBe('auction');
});

test('only safe actions are tried at random', () => {
  const unit = unitWith({ explore: 1 });
  const tried = () => new Set(Array.from({ length: 100 }, () => unit.choose(CALM).action));
  expect(tried()).toEqual(new Set(ACTIONS));
  warn(unit, { baco: 0, auction: 0 });
  expect(tried()).toEqual(new Set(['baco', 'auction']));
});

test('a well known kind is only sampled, and still follows a change', () => {
  const unit = unitWith();
  warn(unit, { baco: 0 }, { times: 500 });
  let measured = 0;
  for (let time = 0; time < 1000; time++) unit.learnRisks(CALM, () => void measured++);
  expect(Math.round(measured / 100)).toBe(1);
  warn(unit, { auction: 0 }, { times: 5000 });
  expect(unit.choose(CALM).action).toBe('auction');
});

test.each(['thumb', 'hartigan'])(
  'clustering again by %s keeps the seeds and what was learnt, in bounded memory',
  (clusters) => {
    const unit = unitWith({ clusters, recluster: 50, memory: 40 });
    const unbalanced = { ...CALM, balance: 0.2, service: 0.9 };
    teach(unit, 'pso', 0.5, 0.5, { times: 20 });
    teach(unit, 'nearby', 0.9, 0.5, { times: 20 });
    teach(unit, 'baco', 0.9, 0.5, { times: 20, features: unbalanced });
    const requests = [];
    unit.regroupIfDue({ request: (input) => requests.push(input) });
    unit.onAnswer(1, regroup(requests[0]));

    const saved = unit.save();
    expect(saved.records).toHaveLength(40);
    expect(saved.clusters.map(({ kind }) => kind).slice(0, 6)).toEqual([1, 2, 3, 4, 5, 6]);
    expect(saved.clusters).toHaveLength(8);
    expect(unit.choose(CALM)).toEqual({
      action: 'nearby',
      reason: expect.stringMatching(/^situation L/),
    });
    expect(unit.choose(unbalanced).action).toBe('baco');
  },
);

test('satisfaction is the share of the deadline to spare, weighed by the two negotiations', () => {
  const service = { deadlineMs: 100, worstCaseMs: 20, completionMs: 60 };
  expect(satisfactionOf(service, 0.5, 0.5)).toBeCloseTo(0.5 * 0.8 + 0.25 * 0.4);
  expect(satisfactionOf({ ...service, completionMs: 900 }, 0.5, 0.5)).toBe(0);
});
