import type { Embedding, Input } from '../../methods/perceptron.ts';
import { Random } from '../../methods/random.ts';
import { OWN_USER } from '../../model/reports.ts';
import { SortedList } from '../containers/sorted-list.ts';
import { BINS, placeOf, waitAt } from './bins.ts';
import { cautiousChances, doubtOf, laterChances } from './caution.ts';
import { Correction, LEVELS } from './correction.ts';
import { backlogOf, Experience, kindOf } from './experience.ts';
import { featuresOf, type Features } from './features.ts';
import { HazardForecast, type WaitForecast } from './forecast.ts';
import { HazardNetwork } from './hazard-network.ts';
import type { SavedLearner } from './saved.ts';
import type { Situation } from './situation.ts';

const EXAMPLES = { kept: 20_000, saved: 1000 };
/** So many earlier examples are learnt again at each submission, and when a wait becomes known. More while there are few. */
const REHEARSALS = { usual: 3, atFirst: 12, firstExamples: 1000 };
/** The higher this is, the more often the recent examples are drawn. */
const RECENCY = 6;

/** What was known at a job's submission, and how long it has been seen to wait. */
interface Example extends Features, Input {
  readonly submitMs: number;
  readonly weight: number;
  readonly kind: number;
  readonly backlog: number[];
  readonly outcome: Outcome;
}

/** Apart from its example, which is far larger, since a bound may be checked long after that has been dropped. */
interface Outcome {
  /** Until it started or was lost from sight. `Infinity` while it waits. */
  waitedMs: number;
  started: boolean;
}

/** Something that can be learnt once its time has passed. */
interface Lesson {
  readonly atMs: number;
  readonly turn: number;
  readonly learn: (nowMs: number) => void;
}

/** Turns situations into forecasts, and learns from the waits that follow. */
export class WaitLearner {
  private readonly random = new Random(1);
  private readonly network = new HazardNetwork();
  private experience = new Experience();
  private correction = new Correction();
  private readonly users = new Map<string, Embedding>();
  private readonly queues = new Map<string, Embedding>();
  private examples: Example[] = [];
  /** By job id, those that still wait. */
  private readonly open = new Map<string, Example>();
  private readonly lessons = new SortedList<Lesson>((a, b) => a.atMs - b.atMs || a.turn - b.turn);
  private turns = 0;

  get waitsLearnt(): number {
    return this.experience.waits;
  }

  get openIds(): Iterable<string> {
    return this.open.keys();
  }

  /** @param inMs how long from now the job will be submitted. */
  forecast(situation: Situation, inMs: number): WaitForecast {
    const now = this.chancesOf(this.inputOf(situation), situation);
    return this.corrected(laterChances(now, inMs, this.experience.usualFor(situation)), situation);
  }

  /** Forecasts a job's wait, and follows it. */
  onSubmit(id: string, situation: Situation): WaitForecast {
    const { nowMs: submitMs, repeats } = situation;
    this.catchUp(submitMs);
    this.rehearse(submitMs);
    const { values, landmarks, guess, embeddings } = this.inputOf(situation);
    // A thousand like jobs that come together say far less than a thousand others.
    const weight = 1 / Math.sqrt(1 + repeats.jobs);
    const example = {
      values,
      landmarks,
      guess,
      embeddings,
      submitMs,
      weight,
      kind: kindOf(situation),
      backlog: backlogOf(situation),
      outcome: { waitedMs: Infinity, started: false },
    };
    if (this.examples.length >= 1.25 * EXAMPLES.kept)
      this.examples = this.examples.slice(-EXAMPLES.kept);
    this.examples.push(example);
    this.open.set(id, example);
    const before = this.chancesOf(example, situation);
    this.experience.onForecast(situation, before, weight);
    const forecast = this.corrected(before, situation);
    for (const [level, chance] of LEVELS.entries())
      this.checkLater(example.outcome, submitMs, level, forecast.boundMs(chance));
    return forecast;
  }

  /** The job has started, or is no longer seen to wait. Returns whether it was being followed. */
  onLeave(id: string, nowMs: number, started: boolean): boolean {
    const example = this.open.get(id);
    if (!example) return false;
    this.open.delete(id);
    const waitedMs = Math.max(0, nowMs - example.submitMs);
    Object.assign(example.outcome, { waitedMs, started });
    if (!started) return true;
    this.experience.onStart(example, waitedMs);
    this.schedule(example.submitMs + waitAt(Math.floor(placeOf(waitedMs)) + 1), (atMs) => {
      this.learn(example, atMs);
      this.rehearse(atMs);
    });
    return true;
  }

  /** Learns what the passing of time has shown. Returns whether there was anything. */
  catchUp(nowMs: number, most = Infinity): boolean {
    const { lessons } = this;
    let count = 0;
    for (
      let next = lessons.first;
      next && next.atMs < nowMs && count < most;
      next = lessons.first
    ) {
      lessons.delete(next);
      next.learn(nowMs);
      count++;
    }
    return count > 0;
  }

  /** Of users and queues, only ours are saved. An example keeps no trace of either. */
  save(withExamples: boolean): SavedLearner {
    const ids = new Map([...this.open].map(([id, example]) => [example, id]));
    const rounded = (values: Float64Array) =>
      [...values].map((value) => Math.round(100 * value) / 100);
    return {
      experience: structuredClone(this.experience.seen),
      network: this.network.perceptron.save(),
      shifts: [...this.correction.shifts],
      embeddings: this.embeddingsOf({ user: OWN_USER, queue: '' }).map((each) => [...each]),
      examples: (withExamples ? this.examples.slice(-EXAMPLES.saved) : []).map((example) => ({
        values: rounded(example.values),
        landmarks: rounded(example.landmarks),
        guess: rounded(example.guess),
        submitMs: example.submitMs,
        weight: example.weight,
        kind: example.kind,
        backlog: example.backlog,
        isOwn: example.embeddings[0] === this.users.get(OWN_USER),
        wait: ids.has(example)
          ? { id: ids.get(example)! }
          : { ms: example.outcome.waitedMs, started: example.outcome.started },
      })),
    };
  }

  restore(saved: SavedLearner): void {
    this.experience = new Experience(structuredClone(saved.experience));
    this.network.perceptron.restore(saved.network);
    this.correction = new Correction(saved.shifts);
    const own = this.embeddingsOf({ user: OWN_USER, queue: '' });
    for (const [at, embedding] of own.entries()) embedding.set(saved.embeddings[at]!);
    this.examples = saved.examples.map(
      ({ values, landmarks, guess, submitMs, weight, kind, backlog, isOwn, wait }) => {
        const example = {
          values: Float64Array.from(values),
          landmarks: Float64Array.from(landmarks),
          guess: Float64Array.from(guess),
          embeddings: isOwn ? own : own.slice(1),
          submitMs,
          weight,
          kind,
          backlog,
          outcome:
            'id' in wait
              ? { waitedMs: Infinity, started: false }
              : { waitedMs: wait.ms, started: wait.started },
        };
        if ('id' in wait) this.open.set(wait.id, example);
        return example;
      },
    );
  }

  private inputOf(situation: Situation): Features & Input {
    const { values, landmarks, guess } = featuresOf(situation);
    return { values, landmarks, guess, embeddings: this.embeddingsOf(situation.request) };
  }

  private embeddingsOf({ user, queue }: { user: string; queue: string }): Embedding[] {
    const find = (known: Map<string, Embedding>, key: string) => {
      if (!known.has(key)) known.set(key, this.network.perceptron.newEmbedding());
      return known.get(key)!;
    };
    return [find(this.users, user), find(this.queues, queue)];
  }

  private chancesOf(input: Features & Input, situation: Situation): Float64Array {
    return cautiousChances(this.network.hazardsOf(input), input.guess, situation, this.experience);
  }

  private corrected(chances: Float64Array, situation: Situation): WaitForecast {
    return new HazardForecast(
      chances,
      this.correction.widened(doubtOf(situation, this.experience)),
    );
  }

  private schedule(atMs: number, learn: Lesson['learn']): void {
    this.lessons.add({ atMs, turn: this.turns++, learn });
  }

  /** A job that left within its bound, and without starting, says nothing of it. */
  private checkLater(outcome: Outcome, submitMs: number, level: number, boundMs: number): void {
    this.schedule(submitMs + boundMs, () => {
      const held = outcome.waitedMs <= boundMs;
      if (outcome.started || !held) this.correction = this.correction.after(level, held);
    });
  }

  private rehearse(nowMs: number): void {
    const { examples, random } = this;
    const steps =
      examples.length < REHEARSALS.firstExamples ? REHEARSALS.atFirst : REHEARSALS.usual;
    for (let step = 0; step < steps && examples.length > 0; step++)
      this.learn(examples.at(-1 - Math.floor(examples.length * random.next() ** RECENCY))!, nowMs);
  }

  /** A bin counts once its end has passed. To count a start sooner would favour short waits. */
  private learn(example: Example, nowMs: number): void {
    const { waitedMs, started } = example.outcome;
    const lastBin = Math.floor(placeOf(waitedMs));
    const passed = Math.floor(placeOf(nowMs - example.submitMs));
    const bins = Math.min(BINS, passed, lastBin + Number(started));
    if (bins > 0) this.network.learn(example, bins, lastBin, example.weight);
  }
}
