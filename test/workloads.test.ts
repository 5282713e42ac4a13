import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { tokenPath } from '../src/api/home.ts';
import { modelScenario } from '../src/cli/generate/models.ts';
import { readGrid } from '../src/formats/grid-file.ts';
import { readWorkload } from '../src/formats/workload.ts';
import { Random } from '../src/methods/random.ts';
import { partitionGrid } from '../src/simulator/partitions.ts';
import { expectRefusal, user } from './support/cli.ts';
import { dataPath, describeWithData, readCsv } from './support/reference-data.ts';

const COLUMNS = 'JobID,Cluster,Partition,Submit,Start,ElapsedRaw,NCPUS';
const ROWS = [
  '1|north|batch|1700000000|1700000000|600|4',
  '2|north|batch|1700000000|1700001200|600|4',
  '3|north|debug|1700000000|1700000000|60|8',
  '4|north|debug|1700000000|Unknown|0|8',
].join('\n');
const DUMP = `${COLUMNS.replaceAll(',', '|')}\n${ROWS}`;

describe("Slurm's accounting", () => {
  test('is replayed on a grid that is written out, and never written over', async () => {
    const { run, json, write, path } = user();
    write('dump', DUMP);
    const simulate = ['simulate', 'dump', '--policy', 'easy', '--out', 'out', '--no-report'];
    const { stdout, stderr } = await run(...simulate);
    expect(stdout).toMatch(/Skipped +1 \(never started: 1\)[^]*Longest wait +10m/);
    expect(stderr).toMatch(/12 CPUs in 2 pools[^]*out\/grid.yaml/);
    expect(readCsv(path('out/jobs.csv')).map(({ pool }) => pool)).toEqual([
      'batch',
      'batch',
      'debug',
    ]);

    const withGrid = () => json(...simulate, '--grid', 'out/grid.yaml');
    expect((await withGrid()).maxWait).toBe(600);
    write('out/grid.yaml', readFileSync(path('out/grid.yaml'), 'utf8').replace('4', '8'));
    expect((await run(...simulate)).stderr).toContain('neither used nor replaced');
    expect((await withGrid()).maxWait).toBe(0);
  });

  test('has its recorded waits set beside easy, even where easy is not ranked', async () => {
    const { ok, write, path } = user();
    write('dump', ROWS);
    const flags = ['--columns', COLUMNS, '--policies', 'sjbf', '--out', 'out'];
    const table = await ok('compare', 'dump', ...flags);
    const distance = 'with a mean of 6m 40s. Simulated easy gives them 3m 20s (50% shorter)';
    expect(table).toMatch(/^- +recorded +1.667 +6m 40s +20m +30m$/m);
    expect(table).toContain(distance);
    const report = readFileSync(path('out/report.html'), 'utf8');
    expect(report).toMatch(/>recorded<\/td>.*>6m 40s</);
    expect(report).toContain(distance);
    expect(JSON.parse(readFileSync(path('out/summary.json'), 'utf8'))).toMatchObject({
      policies: [{ policy: 'sjbf' }],
      recorded: { jobs: 3, meanWait: 400, easy: { meanWait: 200, error: { mean: 200 } } },
    });
  });

  test('may come through a pipe', async () => {
    const { json, path } = user();
    execFileSync('mkfifo', [path('pipe')]);
    const [result] = await Promise.all([
      json('compare', 'pipe', '--policies', 'easy'),
      writeFile(path('pipe'), DUMP),
    ]);
    expect(result.recorded.easy.maxWait).toBe(600);
  });
});

describe('generate', () => {
  test('takes a newcomer to a report in one command', { tags: 'slow' }, async () => {
    const { ok, path } = user();
    expect(await ok('generate', '--jobs', '200', '--compare')).toMatch(
      /200 jobs[^]*DEADLINES MISSED[^]*generated\/report.html/,
    );
    expect(readFileSync(path('generated/report.html'), 'utf8')).toContain('200 jobs');
  });

  test.each(['realistic', 'sla-learn', 'fuzzy', 'fuzzy-2', 'anfis', 'cuckoo'])(
    'writes the jobs and the grid of %s exactly',
    async (model) => {
      const { ok, path } = user();
      await ok('generate', model, '--seed', '7', '--jobs', '50');
      expect({
        grid: readGrid(path('generated/grid.yaml')),
        jobs: readWorkload(path('generated/workload.csv')).jobs.map((job) => ({
          ...job,
          restartable: job.restartable ?? false,
        })),
      }).toMatchObject(modelScenario(model, { random: new Random(7), jobs: 50 }));
    },
  );

  test(
    'gives the same files for a seed, and replaces others only if forced',
    { tags: 'slow' },
    async () => {
      const { ok, run, path } = user();
      const read = () => readFileSync(path('generated/workload.csv'), 'utf8');
      await ok('generate');
      const first = read();
      await ok('generate');
      expectRefusal(await run('generate', '--seed', '2'), 'pass --force', 1);
      expect(read()).toBe(first);
      await ok('generate', '--seed', '2', '--force');
      expect(read()).not.toBe(first);
    },
  );

  test('adds deadlines and load to a log, whose jobs stay in their partitions', async () => {
    const { run, write, path } = user();
    write('dump', DUMP);
    const more = ['--deadlines', '100%', '--extra-load', '100', '--compare', 'edf'];
    const { stdout, stderr } = await run('generate', '--from', 'dump', ...more);
    expect(stdout).toContain('6 jobs, with 6 deadlines');
    expect(stderr).toContain('rows skipped: 1 (never started: 1)');
    const places = readCsv(path('generated/edf/jobs.csv')).map(
      (job) => `${job.requested_number_of_resources} in ${job.pool}`,
    );
    expect(new Set(places)).toEqual(new Set(['4 in batch', '8 in debug']));
  });

  test('refuses what it cannot make, and writes nothing', { tags: 'slow' }, async () => {
    const { run, path } = user();
    expectRefusal(await run('generate', 'best'), 'realistic, sla-learn');
    expectRefusal(await run('generate', 'fcm-ga'), 'pass --from');
    expectRefusal(await run('generate', 'fuzzy', '--from', 'log'), 'not both');
    expectRefusal(await run('generate', '--cpus', '4'), 'its own grid');
    expectRefusal(await run('generate', '--deadlines', '101'), 'at most 100');
    expectRefusal(await run('generate', '--jobs', '1e9'), 'at most');
    expectRefusal(await run('generate', '--extra-load', '1e9'), 'at most 1,000,000 jobs');
    expect(existsSync(path('generated'))).toBe(false);
  });
});

test(
  'a request that is too large is refused, by the client and by the broker',
  { tags: 'slow' },
  async () => {
    const { serve, run, write, path } = user();
    const { url } = await serve('--port', '0');
    // Each quotation mark takes two bytes in JSON.
    write('lines', `${'"'.repeat(1000)}\n`.repeat(34_000));
    expectRefusal(await run('submit', '--each-line', 'lines', '--', 'echo'), 'at most 64M');

    const headers = {
      authorization: `Bearer ${readFileSync(tokenPath(path('home')), 'utf8').trim()}`,
      'content-type': 'application/json',
      'content-length': 2 ** 26 + 1,
    };
    const outgoing = request(new URL('/api/v1/jobs', url), { method: 'POST', headers });
    outgoing.flushHeaders();
    const [answer] = await once(outgoing, 'response');
    expect([answer.statusCode, await text(answer)]).toEqual([
      413,
      expect.stringContaining('at most 64M'),
    ]);
    outgoing.destroy();
  },
);

describeWithData('real logs', () => {
  test.each(['allocations', 'epoch-times', 'with-steps'])('the dump lab-%s', (name) => {
    const { jobs, skipped } = readWorkload(dataPath('sacct', `lab-${name}.txt`));
    expect(skipped).toEqual({ 'no positive run time': 14, 'never started': 4, 'still running': 1 });
    expect(jobs).toHaveLength(17);
    expect(jobs.find(({ id }) => id === '10')).toMatchObject({ name: 'a|b', runtimeMs: 2000 });
    expect(jobs.at(-1)).toMatchObject({ id: '30', cpus: 8, recordedWaitMs: 80_000 });
  });

  test.each(['default-columns', 'trailing-bar'])('lab-%s is answered with a command', (name) => {
    expect(() => readWorkload(dataPath('sacct', `lab-${name}.txt`))).toThrow('sacct --allusers');
  });

  test('a production dump with no header', async () => {
    const columns =
      'jobid,jobidraw,cluster,partition,qos,account,group,gid,user,uid,submit,eligible,start,end,elapsed,exitcode,state,nnodes,ncpus,reqcpus,reqmem,reqtres,alloctres,timelimit,nodelist,jobname';
    const dump = dataPath('sacct', 'xdmod-phillips-no-header.txt');
    const result = await user().json('compare', dump, '--columns', columns, '--policies', 'easy');
    const { recorded, policies } = result;
    expect([recorded.jobs, policies[0].runs[0].skipped]).toEqual([4024, 261]);
    expect(recorded.easy.meanWait / recorded.meanWait).toBeCloseTo(1, 1);
  });

  test("LCG's partitions stand as 170 sites", () => {
    const { jobs } = readWorkload(dataPath('logs', 'LCG-2005-1.swf.gz'), {
      partitionsAsSites: true,
    });
    expect(jobs[0].origin).toBe('grid.ici.ro');
    expect(partitionGrid(jobs).sites).toHaveLength(170);
  });

  test("fcm-ga's model takes the first jobs of the NASA log", async () => {
    const log = dataPath('logs', 'NASA-iPSC-1993-3.1-cln.swf.gz');
    expect(await user().ok('generate', 'fcm-ga', '--from', log)).toContain('1,000 jobs');
  });
});
