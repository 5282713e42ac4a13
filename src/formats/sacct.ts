/** Slurm's accounting, as `sacct --parsable` or `--parsable2` prints it. */
import { badInput } from '../model/errors.ts';
import { MINUTE_MS, parseNumber, SECOND_MS } from '../model/units.ts';
import { plural } from '../model/words.ts';
import type { Partition, Workload, WorkloadJob } from '../model/workload.ts';
import { dateReader, type Moment } from './dates.ts';
import { forEachBarredRow } from './sacct/rows.ts';
import { gpusIn, NO_VALUE, parseCount, parseMemory, parseSpan, parseTres } from './sacct/values.ts';
import { cellsIn, forEachRow, Row, type Table } from './table.ts';
import { countFrom, WorkloadBuilder } from './workload-builder.ts';

/** Unix times have no zone to get wrong, and with no job names there is no text to garble a row. */
export const SACCT_COMMAND =
  'SLURM_TIME_FORMAT=%s sacct --allusers --allocations --duplicates --parsable2 --starttime=now-30days --format=JobID,Cluster,Partition,QOS,User,Submit,Eligible,Start,End,ElapsedRaw,Timelimit,NCPUS,NNodes,ReqMem,AllocTRES,State > jobs.txt';

/** Any of these in a header marks the table as Slurm's. */
export const SACCT_MARKS = ['jobid', 'jobidraw', 'elapsed', 'elapsedraw', 'alloccpus', 'ncpus'];

/** For each thing that a replay needs, the sets of columns that can give it. */
const NEEDS = {
  JobID: [['jobid'], ['jobidraw']],
  Submit: [['submit'], ['eligible']],
  Elapsed: [['elapsedraw'], ['elapsed'], ['start', 'end']],
  NCPUS: [['alloccpus'], ['ncpus'], ['alloctres'], ['reqcpus'], ['reqtres']],
};

export function parseSacct(table: Table): Workload {
  requireColumns(table);
  const record = new JobRecord(table);
  const builder = new WorkloadBuilder();
  const seen = new Set<string>();
  let [steps, backwards] = [0, 0];

  const visit = (cells: readonly string[]): void => {
    record.cells = cells;
    if (record.id.includes('.')) {
      steps++;
      return;
    }
    const unfinished = record.whyUnfinished();
    if (unfinished) return builder.skip(unfinished);
    const job = record.job();
    // Dumps of one month and the next both list the jobs that ran across midnight.
    const key = `${job.partition!.cluster} ${job.id} ${job.submitMs} ${job.recordedWaitMs ?? ''}`;
    if (seen.has(key)) return builder.skip('listed twice');
    seen.add(key);
    const isBackwards = (job.recordedWaitMs ?? 0) < 0;
    if (builder.add(isBackwards ? { ...job, recordedWaitMs: undefined } : job) && isBackwards)
      backwards++;
  };
  // sacct itself quotes nothing, but a spreadsheet may have saved its output again.
  if (table.delimiter !== '|' || table.hasQuotedHeader) forEachRow(table, visit);
  else forEachBarredRow(table, visit, () => builder.skip('a line with no columns'));

  const { jobs, skipped } = builder;
  const originMs = jobs.reduce(
    (first, job) => Math.min(first, job.submitMs),
    jobs[0]?.submitMs ?? 0,
  );
  countFrom(originMs, jobs);
  const warnings = [
    steps > 0 && `left out ${plural(steps, 'job step')}, since a step is part of its job`,
    backwards > 0 &&
      `no wait is known for ${plural(backwards, 'job')} that started before submission, as when clocks go back; SLURM_TIME_FORMAT=%s makes sacct avoid that`,
  ];
  return { jobs, skipped, originMs, warnings: warnings.filter((text) => text !== false) };
}

function requireColumns({ header, delimiter }: Table): void {
  const missing = Object.entries(NEEDS)
    .filter(([, ways]) => !ways.some((way) => way.every((column) => header.includes(column))))
    .map(([name]) => name);
  if (missing.length === 0) return;
  const asCsv = delimiter === '|' ? '' : ', and as a workload CSV it lacks "runtime"';
  throw badInput(
    `as Slurm's accounting this lacks ${missing.join(' and ')}${asCsv}; run: ${SACCT_COMMAND}`,
  );
}

/** Reads one row after another. Where several columns could answer, what was allocated comes before what was asked. */
class JobRecord extends Row {
  private readonly parseDate: (text: string) => Moment | undefined;
  private readonly partitions = new Map<string, Partition>();

  constructor(table: Table) {
    super(table);
    this.parseDate = dateReader(() => cellsIn(table, 'submit', 'start', 'end'));
  }

  get id(): string {
    const id = this.text('jobid') ?? this.text('jobidraw') ?? '';
    if (!/^\d/.test(id)) throw badInput(`"${id}" is not a job id`);
    return id;
  }

  whyUnfinished(): string | undefined {
    const state = this.text('state') ?? '';
    if (/^PENDING/i.test(state) || this.lacks('start')) return 'never started';
    if (/^(RUNNING|SUSPENDED)/i.test(state) || this.lacks('end')) return 'still running';
    return undefined;
  }

  job(): WorkloadJob {
    const submitMs = this.time('submit') ?? this.time('eligible');
    if (submitMs === undefined) throw badInput('the job has no submit time');
    const startMs = this.time('start');
    const allocated = this.value('alloctres', parseTres);
    const asked = this.value('reqtres', parseTres);
    const cpus =
      this.value('alloccpus', parseCount) ??
      this.value('ncpus', parseCount) ??
      countIn(allocated, 'cpu') ??
      this.value('reqcpus', parseCount) ??
      countIn(asked, 'cpu') ??
      0;
    const nodes = this.value('nnodes', parseCount) ?? countIn(allocated ?? asked, 'node') ?? 1;
    const memoryOf = (text: string | undefined) =>
      (text && parseMemory(text, cpus, nodes)) || undefined;
    const limitMs =
      this.value('timelimit', parseSpan) ??
      this.value('timelimitraw', (minutes) => parseCount(minutes) * MINUTE_MS);
    return {
      id: this.id,
      name: this.text('jobname'),
      user: this.text('user') ?? this.text('uid'),
      submitMs,
      // Elapsed leaves out time suspended, and no change of the clocks disturbs it.
      runtimeMs:
        this.value('elapsedraw', parseSpan) ??
        this.value('elapsed', parseSpan) ??
        (this.time('end') ?? 0) - (startMs ?? Infinity),
      limitMs: limitMs || undefined,
      cpus,
      memoryBytes:
        memoryOf(allocated?.get('mem')) ??
        this.value('reqmem', memoryOf) ??
        memoryOf(asked?.get('mem')),
      gpus: (allocated && gpusIn(allocated)) ?? (asked && gpusIn(asked)),
      recordedWaitMs: startMs === undefined ? undefined : startMs - submitMs,
      recordedHoldMs: startMs === undefined ? undefined : this.holdMs(submitMs, startMs),
      recordedQueue: this.text('qos'),
      partition: this.partition(),
    };
  }

  private holdMs(submitMs: number, startMs: number): number | undefined {
    // Few jobs are held, and dates are slow to read.
    if (this.text('eligible') === this.text('submit')) return undefined;
    const eligibleMs = this.time('eligible') ?? submitMs;
    return eligibleMs > submitMs && eligibleMs <= startMs ? eligibleMs - submitMs : undefined;
  }

  private partition(): Partition {
    const [cluster, name] = [this.text('cluster') ?? 'cluster', this.text('partition') ?? 'all'];
    const key = `${cluster}|${name}`;
    if (!this.partitions.has(key)) {
      // A list of features is split at these.
      const feature = `${cluster}/${name}`.replace(/[\s,;|]/g, '+');
      this.partitions.set(key, { cluster, name, feature });
    }
    return this.partitions.get(key)!;
  }

  private time(column: string): number | undefined {
    return this.value(column, (text) => {
      const ms = /^\d{1,11}$/.test(text) ? parseNumber(text) * SECOND_MS : this.parseDate(text)?.ms;
      if (ms === undefined) throw badInput(`"${text}" is not a time; run: ${SACCT_COMMAND}`);
      return ms;
    });
  }

  private lacks(column: string): boolean {
    return this.has(column) && NO_VALUE.test(this.text(column) ?? '');
  }

  override value<T>(column: string, parse: (text: string) => T): T | undefined {
    return this.lacks(column) ? undefined : super.value(column, parse);
  }
}

function countIn(tres: ReadonlyMap<string, string> | undefined, name: string): number | undefined {
  const amount = tres?.get(name);
  return amount === undefined ? undefined : parseCount(amount);
}
