import { createPolicy } from '../../src/create-policy.ts';
import { Engine } from '../../src/engine/engine.ts';
import { fullQuote } from '../../src/engine/quotes/negotiation.ts';
import { WaitModel } from '../../src/engine/waits/wait-model.ts';
import { OWN_USER } from '../../src/model/reports.ts';
import { checkSanity } from './engine-sanity.ts';

export const [SECOND, MINUTE, HOUR] = [1000, 60_000, 3_600_000];

/** A site with one pool. */
export const machine = (name, cpus, { speed = 1, ...site } = {}) => ({
  name,
  pools: [{ name: 'p', cpus, speed }],
  ...site,
});

export const cluster = (name, cpus, site = {}) =>
  machine(name, cpus, { foreignQueue: true, ...site });

const listed = ({ job: { id, cpus, limitMs }, startMs, pending }) => ({
  ...{ id, cpus, limitMs, user: OWN_USER, submitMs: startMs },
  startMs: pending ? undefined : startMs,
});

/** An engine driven by hand, as a broker drives it. Jobs need one CPU for a minute unless they say otherwise. */
export function world(policyName, ...sites) {
  const policy = createPolicy(policyName);
  const engine = new Engine({ sites }, policy);
  const pool = (site) => engine.pools.find((each) => each.site.name === site);
  /** Until the policy waits for no slow work, or so many at most. */
  function runRounds(rounds = Infinity) {
    for (let again = true; again && rounds-- > 0;) {
      const decisions = engine.decide(self.nowMs);
      for (const decision of decisions) self.decisions.push(decision);
      const requests = decisions.filter(({ type }) => type === 'work');
      for (const { requestId, input } of requests)
        engine.onAnswer(requestId, policy.work(input), self.nowMs);
      again = requests.length > 0;
    }
  }
  const self = {
    engine,
    policy,
    pool,
    nowMs: 0,
    decisions: [],
    spec: (id, rest = {}) => ({ id, submitMs: self.nowMs, cpus: 1, limitMs: MINUTE, ...rest }),
    quote: (rest = {}) => fullQuote(engine, [self.spec('quoted', rest)], self.nowMs),
    /** By site. A test may put in one that has learnt. */
    models: {},
    /** Lists our runs there, and `rest.jobs` of other people. */
    report(site, idleCpus, { jobs = [], ...rest } = {}) {
      const model = (self.models[site] ??= new WaitModel(pool(site).size.cpus));
      const ours = [...pool(site).running].map(listed);
      model.onReport({ idleCpus, jobs: [...jobs, ...ours], ...rest }, self.nowMs);
      engine.onQueue(pool(site), model, self.nowMs);
    },
    setUp: (site, up) =>
      engine.onCapacity(
        pool(site),
        up ? pool(site).size : { cpus: 0, memoryBytes: 0, gpus: 0 },
        self.nowMs,
      ),
    tell(site, availability) {
      engine.onAvailability(pool(site), availability, self.nowMs);
      self.decide();
    },
    siteOf: (id) => engine.job(id)?.run?.pool.site.name,
    /** Why each promise that is at risk may not be kept, by job id. */
    risks() {
      const forecast = engine.queueForecast();
      const all = forecast
        .promised()
        .map(({ id }) => [id, forecast.riskOf(id, self.nowMs)?.reason]);
      return new Map(all.filter(([, risk]) => risk));
    },
    withdrawn: () =>
      self.decisions.flatMap(({ type, run }) => (type === 'withdraw' ? run.job.id : [])),
    submit(ids, rest = {}) {
      for (const id of [ids].flat()) {
        const refusal = engine.onArrival(self.spec(id, rest), self.nowMs);
        if (refusal) throw new Error(refusal.reason);
      }
      self.decide();
    },
    end(id, outcome = 'completed', ranMs = undefined) {
      const ending = engine.onEnd(id, outcome, self.nowMs, ranMs);
      self.decide();
      return ending;
    },
    decide(rounds = Infinity) {
      runRounds(rounds);
      checkSanity(engine);
    },
    /** Runs every job to its limit. Returns the ids of those that miss their deadlines. */
    runAll() {
      const late = [];
      const endOf = (run) => run.startMs + run.allowedMs;
      while (engine.size > 0) {
        const runs = engine.pools.flatMap(({ running }) => [...running]);
        const nextMs = Math.min(engine.nextWakeMs, ...runs.map(endOf));
        if (nextMs === Infinity) throw new Error('jobs wait for ever');
        self.nowMs = Math.max(self.nowMs, nextMs);
        for (const { job } of runs.filter((run) => endOf(run) <= self.nowMs)) {
          engine.onEnd(job.id, 'completed', self.nowMs);
          if (self.nowMs > job.deadlineMs) late.push(job.id);
        }
        runRounds();
      }
      return late;
    },
    /** Runs only the rounds that the engine asks for. */
    pass(durationMs) {
      const untilMs = self.nowMs + durationMs;
      while (engine.nextWakeMs <= untilMs) {
        self.nowMs = engine.nextWakeMs;
        self.decide();
      }
      self.nowMs = untilMs;
    },
  };
  return self;
}

export const ids = (count, prefix = 'j') =>
  Array.from({ length: count }, (_, index) => `${prefix}${index}`);
