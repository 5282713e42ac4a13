import { programKeyOf } from '../../model/job.ts';
import { totalOf } from '../../model/total.ts';
import { JobMap } from '../../engine/containers/job-map.ts';
import { OrderedSet } from '../../engine/containers/ordered-set.ts';
import { ranMs as ranSoFarMs } from '../../engine/forecast/expected-run.ts';
import type { Ending, Job, View } from '../../engine/policy.ts';
import { describeRuns, likeRuns, type LikeRuns } from './like-runs.ts';
import { isSibling, pastRunOf, SIBLING, UsualNumbers, type PastRun } from './likeness.ts';
import { RunTimes } from './run-times.ts';
import { hasNoRunTime } from './size-guess.ts';

/** The most runs that are kept: of one program with one limit and size, of one program, and in all. */
const MOST_RUNS = { alike: 60, ofProgram: 200, all: 20_000 };
/** How many of a program's oldest unfinished jobs are checked for having outlived the evidence. */
const MOST_WATCHED = 8;
/** The most distributions that are cached for one program. */
const MOST_KINDS = 4000;
/**
 * Where a program has this many runs, and waiting jobs of this many kinds, one more run changes little. So only
 * a few kinds are judged again for each.
 */
const MANY = { runs: 30, kinds: 64, judgedPerRun: 4 };

export type SavedEvidence = [program: string, runs: PastRun[]][];

interface Judged extends LikeRuns {
  readonly times: RunTimes;
  /** It holds until the program's `added` is past this. */
  readonly lastAdded: number;
}

/** One user's runs of one program. */
interface Program {
  /** Latest first. */
  readonly runs: PastRun[];
  /** How many runs have been added. */
  added: number;
  /** What the runs say of each kind of job. */
  judged: Map<string, Judged>;
  usual: UsualNumbers;
  readonly unfinished: OrderedSet<Job>;
  /** The oldest unfinished jobs, until one comes or goes. */
  watched: Job[] | undefined;
}

/** What was last looked up for an unfinished job. It holds while the program has the same `judged`. */
interface Lookup {
  readonly program: Program;
  readonly judged: Program['judged'];
  readonly kind: string;
  readonly known: Judged;
}

/** What earlier runs of the same work say about a job's run time. The same work is the same user and program. */
export class Evidence {
  /** The least recently run comes first. */
  private programs = new Map<string, Program>();
  private readonly lookups = new JobMap<Job, Lookup>();
  private runs = 0;
  private view: View | undefined;

  runTimesOf(job: Job): RunTimes {
    return this.judge(job).times;
  }

  /** The runs that the job's prediction rests on, in words, unless there are none or it has outlived them. */
  describe(job: Job, ranMs = 0): string | undefined {
    const judged = this.judge(job);
    const { runs, outlivedMs } = judged.times;
    return runs > 0 && ranMs < outlivedMs ? describeRuns(job, judged) : undefined;
  }

  onArrival(job: Job, view: View): void {
    this.view = view;
    const key = keyOf(job);
    if (!this.programs.has(key)) this.programs.set(key, programWith([]));
    const program = this.programs.get(key)!;
    program.unfinished.add(job);
    program.watched = undefined;
  }

  onEnd(ending: Ending): void {
    const { job, outcome, run, ranMs } = ending;
    const key = keyOf(job);
    const program = this.programs.get(key) ?? programWith([]);
    if (outcome !== 'requeued') program.unfinished.delete(job);
    program.watched = undefined;
    this.lookups.delete(job);
    if (run && !hasNoRunTime(ending) && outcome !== 'lost') {
      // Rounded up, since times are whole milliseconds at the pool's speed.
      const ms = Math.max(1, Math.min(job.limitMs, Math.floor((ranMs + 0.5) * run.pool.speed)));
      this.add(program, pastRunOf(job, ms, outcome === 'completed'));
    }
    this.programs.delete(key);
    if (program.runs.length + program.unfinished.size > 0) this.programs.set(key, program);
    if (this.runs > MOST_RUNS.all) this.forgetOldest();
  }

  save(): SavedEvidence {
    return [...this.programs].flatMap(([key, { runs }]) =>
      runs.length > 0 ? [[key, [...runs]]] : [],
    );
  }

  restore(saved: SavedEvidence): void {
    this.programs = new Map(saved.map(([key, runs]) => [key, programWith(runs)]));
    this.runs = totalOf(saved, ([, runs]) => runs.length);
  }

  private add(program: Program, run: PastRun): void {
    const { runs } = program;
    const isNews =
      runs.every(({ ms }) => ms < run.ms) || runs.every(({ array }) => array !== run.array);
    const isAlike = ({ limitMs, cpus, completed }: PastRun) =>
      limitMs === run.limitMs && cpus === run.cpus && completed === run.completed;
    // Many runs of one kind, such as a sweep that crashes, must not push out the others.
    const alike = runs.filter(isAlike);
    if (alike.length >= MOST_RUNS.alike) runs.splice(runs.indexOf(alike.at(-1)!), 1);
    else if (runs.length >= MOST_RUNS.ofProgram) runs.pop();
    else this.runs++;
    runs.unshift(run);
    program.added++;
    program.usual = new UsualNumbers(runs);
    if (isNews || runsToIgnore(program) === 0) program.judged = new Map();
  }

  private forgetOldest(): void {
    for (const [key, program] of this.programs) {
      this.runs -= program.runs.splice(0).length;
      program.judged = new Map();
      program.usual = new UsualNumbers(program.runs);
      if (program.unfinished.size === 0) this.programs.delete(key);
      if (this.runs <= MOST_RUNS.all) return;
    }
  }

  private judge(job: Job): Judged {
    let lookup = this.lookups.get(job);
    if (!lookup || lookup.judged !== lookup.program.judged || !holds(lookup.known, lookup.program))
      lookup = this.lookUp(job);
    return lookup.known.times.runs === 0 ? lookup.known : this.withRunning(job, lookup);
  }

  private lookUp(job: Job): Lookup {
    const program = this.programs.get(keyOf(job)) ?? programWith([]);
    const { runs, judged, unfinished } = program;
    const { work } = job;
    const isRepeat = work !== undefined && runs.some((run) => run.variant === work.variant);
    const isUsual = program.usual.include(work);
    const form = work && `${work.edition} ${work.shape}`;
    const command = `${isRepeat ? work.variant : form} ${isUsual}`;
    const kind = `${job.limitMs} ${job.cpus} ${job.array ? `${job.array.id} ${job.submitMs}` : ''} ${command}`;
    if (judged.size >= MOST_KINDS) judged.clear();
    if (!holds(judged.get(kind), program)) judged.set(kind, judge(job, runs, program));
    const lookup = { program, judged, kind, known: judged.get(kind)! };
    if (unfinished.has(job)) this.lookups.set(job, lookup);
    return lookup;
  }

  /** Adds the jobs that have outlived the evidence and are still going, as if they had just been cancelled. */
  private withRunning(job: Job, { program, judged, kind, known }: Lookup): Judged {
    const { outlivedMs } = known.times;
    if (outlivedMs >= job.limitMs) return known;
    const running: [Job, ms: number][] = [];
    let key = kind;
    for (const other of (program.watched ??= program.unfinished.front(MOST_WATCHED))) {
      if (!other.run || other.id === job.id) continue;
      const ageMs = ranSoFarMs(other.run, this.view!.nowMs);
      if (ageMs < outlivedMs) continue;
      // Rounded down to a power of two, so that the result can be kept for a while.
      const ms = Math.max(outlivedMs, 2 ** Math.floor(Math.log2(ageMs)));
      running.push([other, ms]);
      key += ` ${other.id} ${ms}${other.work && other.work.variant === job.work?.variant ? '=' : ''}`;
    }
    if (running.length === 0) return known;
    if (!holds(judged.get(key), program)) {
      const runs = [...running.map(([other, ms]) => pastRunOf(other, ms, false)), ...program.runs];
      judged.set(key, judge(job, runs, program));
    }
    return judged.get(key)!;
  }
}

function judge(job: Job, runs: readonly PastRun[], program: Program): Judged {
  const like = likeRuns(job, runs, program.usual.include(job.work));
  const times = new RunTimes(like.samples, job);
  // The earlier runs were other work after all, if one of the array's own tasks has outlived them.
  const isOutlived =
    like.closestKind > SIBLING &&
    runs.some((run) => run.ms >= times.outlivedMs && isSibling(run, job));
  if (isOutlived) return judge(job, [], program);
  return { ...like, times, lastAdded: program.added + runsToIgnore(program) };
}

function runsToIgnore({ runs, judged, unfinished }: Program): number {
  const kinds = Math.min(judged.size, unfinished.size);
  return runs.length < MANY.runs || kinds < MANY.kinds ? 0 : kinds / MANY.judgedPerRun;
}

function holds(judged: Judged | undefined, { added }: Program): boolean {
  return judged !== undefined && added <= judged.lastAdded;
}

function programWith(runs: PastRun[]): Program {
  return {
    runs,
    added: 0,
    judged: new Map(),
    usual: new UsualNumbers(runs),
    unfinished: new OrderedSet(),
    watched: undefined,
  };
}

export function keyOf(job: Job): string {
  return `${job.user}\0${programKeyOf(job)}`;
}
