import { describe, expect, test } from 'vitest';
import { HOUR, ids, machine, MINUTE, SECOND, world } from '../../../test/support/engine-world.ts';
import { createPolicy } from '../../create-policy.ts';
import { Engine } from '../../engine/engine.ts';
import { fullQuote } from '../../engine/quotes/negotiation.ts';

const workOf = (label, variant = label) => ({ program: `/home/${label}`, label, variant });
const TRAIN = { user: 'ada', work: workOf('train.py'), limitMs: 4 * HOUR };

function lab(name = 'auto', cpus = 2) {
  const self = world(name, machine('lab', cpus));
  let serial = 0;
  const tasks = (id, count, rest) =>
    ids(count, `${id}.`).map((each) => self.spec(each, { ...TRAIN, array: { id }, ...rest }));
  return Object.assign(self, {
    /** Runs jobs one after another, each for the next of these times. */
    ran(timesMs, rest = {}, outcome = 'completed') {
      for (const ms of timesMs) {
        const id = `past${serial++}`;
        self.submit(id, { ...TRAIN, ...rest });
        while (!self.engine.job(id).run) self.pass(SECOND);
        self.nowMs += ms;
        self.end(id, outcome);
      }
    },
    within: (ms) => ({ deadlineMs: self.nowMs + ms }),
    quoteOne: (withinMs, rest) => self.quote({ ...TRAIN, ...self.within(withinMs), ...rest }),
    quoteSweep: (withinMs = 5 * HOUR) =>
      fullQuote(self.engine, tasks('new', 60, self.within(withinMs)), self.nowMs),
    submitSweep(id, count, rest) {
      for (const spec of tasks(id, count, rest)) self.engine.onArrival(spec, self.nowMs);
      self.decide();
    },
    finishOf: (id) => self.engine.queueForecast().of(id, self.nowMs).finishMs - self.nowMs,
  });
}

const times = (count, ms) => Array(count).fill(ms);

describe.each(['auto', 'sla-learn'])('under %s', (name) => {
  test.each([
    ['another program', { work: workOf('ls') }, 'completed'],
    ['another user', { user: 'bob' }, 'completed'],
    ['runs that crashed', {}, 'failed'],
    ['runs that were cancelled', {}, 'cancelled'],
    ['runs that timed out', { limitMs: SECOND }, 'timeout'],
  ])('%s is no evidence that a job is short', (_, rest, outcome) => {
    const me = lab(name);
    me.ran(times(40, SECOND), rest, outcome);
    const { promise, refusal, basis, forecast } = me.quoteSweep();
    expect([promise, basis]).toEqual([undefined, 'your limit']);
    expect(refusal.reason).toMatch(/^together the tasks may take 5d at their limits/);
    expect(forecast.finishMs - me.nowMs).toBe(120 * HOUR);
    expect(me.quoteOne(HOUR).refusal.reason).toMatch(/^its limit of 4h is longer than the 1h to/);
  });

  test('a few dozen like runs earn a likely promise inside a loose limit, and two do not', () => {
    const me = lab(name);
    me.ran([2 * MINUTE, 3 * MINUTE]);
    expect(me.quoteOne(HOUR).basis).toBe('2 runs of train.py, 2m to 3m');
    expect(me.quoteOne(HOUR).refusal.reason).toMatch(/deadline; by earlier runs, its chance/);
    expect(me.quoteSweep().promise).toBeUndefined();
    me.ran(times(28, 150 * SECOND));
    for (const { promise, basis } of [me.quoteOne(HOUR), me.quoteSweep()]) {
      expect(promise.kind).toBe('likely');
      expect(promise.probability).toBeLessThan(0.995);
      expect(basis).toBe('30 runs of train.py, 2m to 3m');
    }
    expect(me.quoteOne(2 * MINUTE).promise).toBeUndefined();
    expect(me.quoteSweep(HOUR).promise).toBeUndefined();
    expect(me.quoteOne(HOUR, { firm: true }).refusal.reason).toMatch(/only a firm promise/);
  });
});

test('runs that timed out count against the odds', () => {
  const me = lab();
  me.ran(times(30, MINUTE));
  me.ran(times(4, 4 * HOUR), {}, 'timeout');
  expect(me.quoteOne(HOUR).chance).toBeLessThan(0.85);
  expect(me.quoteOne(HOUR).basis).toMatch(/and 4 that ran for longer without completing$/);
});

test('one run of the very command outweighs many with other arguments', () => {
  const me = lab();
  const long = { work: workOf('train.py', 'long') };
  me.ran([2 * HOUR], long);
  me.ran(times(40, MINUTE));
  const { chance, forecast } = me.quoteOne(HOUR, long);
  expect(chance).toBeLessThan(0.05);
  expect(forecast.finishMs - me.nowMs).toBe(2 * HOUR);
});

test('many runs with one set of arguments say little of another, and runs with many sets say much', () => {
  const me = lab();
  const withArguments = (variant) => ({ work: workOf('train.py', variant) });
  me.ran(times(36, MINUTE), withArguments('--help'));
  expect(me.quoteOne(HOUR, withArguments('--epochs 500')).promise).toBeUndefined();
  for (const seed of ids(30)) me.ran([MINUTE], withArguments(seed));
  expect(me.quoteOne(HOUR, withArguments('another seed')).promise.kind).toBe('likely');
});

describe('after 40 runs with numbers from 101 to 140', () => {
  const given = (number, rest) => ({
    work: { ...workOf('train.py', `${number}`), shape: '#', numbers: [number], ...rest },
  });
  function swept() {
    const me = lab();
    for (let number = 101; number <= 140; number++) me.ran([SECOND], given(number));
    return me;
  }

  test.each([
    ['a number among them', given(120.5)],
    ['a number near them', given(200)],
    ['a limit that is six times as long', { ...given(120), limitMs: 24 * HOUR }],
  ])('%s is promised', (_, job) => {
    const me = swept();
    me.ran(times(30, SECOND), given(120));
    expect(me.quoteOne(HOUR, job).promise.kind).toBe('likely');
  });

  test.each([
    ['a far larger number', given(3600), 'with very different arguments'],
    ['a far smaller number', given(0.01), 'with very different arguments'],
    ['another shape', given(120.5, { shape: '#--all' }), 'with very different arguments'],
    ['an edited script', given(120.5, { edition: 'new' }), 'before it was edited'],
    ['a far larger variable', given(900, { variables: 'N' }), 'with other environment variables'],
    ['a far longer limit', { ...given(120), limitMs: 48 * HOUR }, 'with a much shorter limit'],
  ])('%s has no promise inside its limit', (_, job, words) => {
    const { chance, basis } = swept().quoteOne(3.9 * HOUR, job);
    expect(chance).toBeLessThan(0.85);
    expect(basis).toContain(`runs of train.py ${words}, 1s`);
  });

  test('one large number does not vouch for those below it', () => {
    const me = swept();
    me.ran([SECOND], given(5000));
    expect(me.quoteOne(HOUR, given(3600)).promise).toBeUndefined();
  });

  test.each([
    ['made no difference', () => MINUTE, 'likely'],
    ['set the run time', (number) => number * SECOND, undefined],
  ])('a larger number is judged by whether the numbers %s', (_, msFor, kind) => {
    const me = lab();
    for (let number = 1; number <= 40; number++) me.ran([msFor(number)], given(number));
    expect(me.quoteOne(HOUR, given(300)).promise?.kind).toBe(kind);
  });

  test('an array is not promised if any one task has a far larger number', () => {
    const me = swept();
    const promiseFor = (numbers) => {
      const terms = { ...TRAIN, ...me.within(HOUR), array: { id: 'a' } };
      const tasks = numbers.map((each, at) => me.spec(`a.${at}`, { ...terms, ...given(each) }));
      return fullQuote(me.engine, tasks, me.nowMs).promise?.kind;
    };
    expect(promiseFor([100, 141, 142, 143, 144])).toBe('likely');
    expect(promiseFor([3600, 141, 142, 143, 144])).toBeUndefined();
  });
});

test.each([
  ['other arguments', { work: workOf('train.py', 'long') }, 'likely'],
  ['the same command', {}, undefined],
  ['the same command and another limit', { limitMs: 5 * HOUR }, undefined],
])('long jobs with %s count alike, running or cancelled', (_, rest, kind) => {
  const me = lab('auto', 8);
  me.ran(times(40, SECOND));
  me.submit(ids(4), { ...TRAIN, ...rest });
  me.nowMs += MINUTE;
  const running = me.quoteOne(HOUR);
  for (const id of ids(4)) me.end(id, 'cancelled');
  expect(running.promise?.kind).toBe(kind);
  expect(me.quoteOne(HOUR).chance).toBeCloseTo(running.chance, 3);
});

test("one program's broken promise does not cost another its own", () => {
  const me = lab();
  const other = { work: workOf('plot.py') };
  me.ran(times(32, SECOND));
  me.ran(times(32, SECOND), other);
  const before = me.quoteOne(MINUTE, other).chance;
  me.ran([2 * MINUTE], me.within(MINUTE));
  expect(me.quoteOne(MINUTE, other).chance).toBeGreaterThan(before - 0.01);
});

describe('a short job behind other work', () => {
  const short = { work: workOf('new.sh'), limitMs: 5 * SECOND };

  test("has odds that follow that work's runs, and a refusal that names it", () => {
    const me = lab('auto', 1);
    me.submitSweep('a', 12);
    const quotes = ids(9, 'a.').map((id) => {
      me.nowMs += 2 * SECOND;
      me.end(id);
      return me.quoteOne(MINUTE, short);
    });
    expect(quotes[0].refusal.reason).toMatch(/^the work ahead of it may take too long, so its/);
    expect(quotes[0].chance).toBeGreaterThan(0.7);
    expect(quotes[2].chance).toBeGreaterThan(0.85);
    expect(quotes[8].promise.kind).toBe('likely');
  });

  test.each([0, 1100])('has about the odds of a dependency that has run for %i ms', (ranMs) => {
    const me = lab();
    me.ran(times(32, SECOND));
    me.submit('first', { ...TRAIN, ...me.within(20 * SECOND) });
    me.nowMs += ranMs;
    const { chance } = me.quoteOne(30 * SECOND, { ...short, after: ['first'] });
    expect(chance).toBeGreaterThan(0.96);
    expect(chance).toBeLessThan(0.99);
  });

  test('is told when the doubt is about a dependency', () => {
    const me = lab();
    me.submit('first', TRAIN);
    expect(me.quoteOne(MINUTE, { ...short, after: ['first'] }).refusal.reason).toMatch(
      /^a job that it depends on may end too late, so its chance/,
    );
  });
});

test.each([
  ['with no deadline', {}],
  ['with a firm promise', { deadlineMs: 100 * HOUR }],
])('a newer job %s waits for a likely promise that needs the whole pool', (_, terms) => {
  const me = lab();
  const wide = { cpus: 2, work: workOf('merge.sh') };
  me.ran(times(40, MINUTE));
  me.ran(times(40, MINUTE), wide);
  me.submit('running', TRAIN);
  me.submit('promised', { ...TRAIN, ...wide, ...me.within(10 * MINUTE) });
  expect(me.engine.job('promised').promise.kind).toBe('likely');
  me.submit('long', { limitMs: HOUR, ...terms });
  me.submit('short', { limitMs: MINUTE });
  expect([me.siteOf('long'), me.siteOf('short')]).toEqual([undefined, 'lab']);
  me.nowMs += MINUTE;
  me.end('running');
  me.end('short');
  expect(me.siteOf('promised')).toBe('lab');
});

test('a job with no limit is promised on its runs alone, and refused only if it should be late', () => {
  const me = lab();
  const open = { limitMs: undefined };
  me.ran(times(3, MINUTE), open);
  const verdict = ({ promise, refusal }) => promise?.kind ?? refusal?.by;
  expect([HOUR, SECOND].map((ms) => verdict(me.quoteOne(ms, open)))).toEqual([
    undefined,
    'deadline',
  ]);
  me.ran(times(30, MINUTE), open);
  expect(verdict(me.quoteOne(HOUR, open))).toBe('likely');
});

test("a promise allows for the chance that a job's dependency takes long", () => {
  const me = lab();
  const prepare = { ...TRAIN, work: workOf('prepare.sh') };
  me.ran(times(40, MINUTE));
  me.ran([SECOND], prepare);
  me.submit('first', prepare);
  expect(me.quoteOne(HOUR).promise.kind).toBe('likely');
  expect(me.quoteOne(HOUR, { after: ['first'] }).promise).toBeUndefined();
});

describe("an array's forecast", () => {
  test.each([100, 5000])('of %i tasks follows its first finished task at once', (count) => {
    const me = lab('auto', 1);
    me.ran(times(30, 100));
    me.submitSweep('a', count);
    me.nowMs += 900;
    me.end('a.0');
    expect(me.finishOf(`a.${count - 1}`) / (900 * (count - 1))).toBeCloseTo(1, 1);
    expect(me.engine.queueForecast().basisOf('a.9', me.nowMs)).toMatch(
      /^1 finished task of its array, 900ms/,
    );
  });

  test('goes back to the limit, with a warning, once a task has outlived the earlier runs', () => {
    const me = lab();
    me.ran(times(30, MINUTE));
    me.submitSweep('a', 12, me.within(2 * HOUR));
    me.nowMs += MINUTE;
    expect(me.engine.job('a.11').promise.kind).toBe('likely');
    expect(me.risks().size).toBe(0);
    me.nowMs += MINUTE;
    expect(me.risks().size).toBe(12);
    expect(me.finishOf('a.11')).toBe(24 * HOUR - 2 * MINUTE);
  });
});

test('an array stays at its limit when the task that outlived the earlier runs is cancelled', () => {
  const me = lab('auto', 1);
  me.ran(times(30, MINUTE));
  me.submitSweep('a', 3);
  me.nowMs += 5 * MINUTE;
  me.end('a.0', 'cancelled');
  expect(me.finishOf('a.2')).toBe(8 * HOUR);
});

describe('the odds that a promise needs', () => {
  const neededBy = (me) =>
    me.quoteOne(HOUR, { user: 'new' }).refusal.reason.match(/needs ([\d.]+)%/)[1];

  test.each(['cancelled', 'completed'])(
    'are not lowered by a large array that is %s',
    (outcome) => {
      const me = lab('auto', 2000);
      me.submitSweep('a', 2000, { limitMs: MINUTE, ...me.within(HOUR) });
      for (const id of ids(2000, 'a.')) me.engine.onEnd(id, outcome, me.nowMs);
      expect(neededBy(me)).toBe('95');
    },
  );

  test('rise when a promise from before a restart is broken, and stay so after another', () => {
    const restarted = (saved) => {
      const policy = createPolicy('auto');
      if (saved) policy.restore(JSON.parse(JSON.stringify(saved)));
      return { policy, engine: new Engine({ sites: [machine('lab', 1)] }, policy) };
    };
    const { engine, policy } = restarted();
    const spec = { id: '1', submitMs: 0, cpus: 1, ...TRAIN, deadlineMs: HOUR };
    const run = { pool: engine.pools[0], startMs: 0, price: 0 };
    engine.onRecovered(spec, { promise: { kind: 'likely', probability: 0.97 }, run }, 2 * HOUR);
    engine.onEnd('1', 'completed', 2 * HOUR);
    const { refusal } = restarted(policy.save()).engine.quote([spec], 0);
    expect(refusal.reason).toMatch(/a promise needs 95.3%/);
  });
});

test('a firm promise allows a short task little for its launch and its grace, and keeps one slow launch to spare', () => {
  const engine = new Engine({ sites: [machine('lab', 1)] }, createPolicy('auto'), {
    launchMs: 2000,
    graceMs: 5000,
  });
  const kindFor = (count, limitMs, deadlineMs) => {
    const task = (id) => ({ id, submitMs: 0, cpus: 1, limitMs, deadlineMs, array: { id: 'a' } });
    return engine.quote(ids(count).map(task), 0).promise?.kind;
  };
  expect([kindFor(1000, 2000, HOUR), kindFor(1000, 3000, HOUR)]).toEqual(['firm', 'firm']);
  expect(kindFor(1, 2000, 4100)).toBe('firm');
  expect(kindFor(1, 2000, 4099)).not.toBe('firm');
});

test('in a deep queue of many kinds of job, a run that is longer than all before counts at once', () => {
  const me = lab('auto', 1);
  me.ran(times(40, SECOND));
  me.submit('first', TRAIN);
  for (const [index, id] of ids(200).entries())
    me.submit(id, { ...TRAIN, limitMs: TRAIN.limitMs + index * MINUTE });
  const predictedMs = () => ids(200).map((id) => me.policy.predictMs(me.engine.job(id)));
  expect(Math.max(...predictedMs())).toBeLessThan(2 * SECOND);
  me.nowMs += HOUR;
  me.end('first');
  expect(Math.min(...predictedMs())).toBeGreaterThan(10 * SECOND);
});
