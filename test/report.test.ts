import { existsSync, mkdirSync, readFileSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parse } from 'csv-parse/sync';
import { stringify } from 'csv-stringify/sync';
import { expect, test } from 'vitest';
import manifest from '../package.json' with { type: 'json' };
import { describeInBrowser } from './support/browser.ts';
import { user } from './support/cli.ts';

const WEEK = [resolve('examples/replay/week.csv'), '--grid', resolve('examples/replay/grid.yaml')];

test(
  'the same command gives the same report, and --no-report gives none',
  { tags: 'slow' },
  async () => {
    const { ok, run, path } = user();
    const report = () => readFileSync(path('out/report.html'), 'utf8');
    await ok('simulate', ...WEEK, '--out', 'out', '--no-report');
    expect(existsSync(path('out/report.html'))).toBe(false);
    expect(await ok('simulate', ...WEEK, '--out', 'out')).toMatch(/out\/report\.html\n$/);
    const first = report();
    await ok('simulate', ...WEEK, '--out', 'out');
    expect(report()).toBe(first);
    const { stdout, stderr } = await run('simulate', ...WEEK, '--out', 'out', '--json');
    expect([JSON.parse(stdout).jobs, stderr]).toEqual([400, 'The report is out/report.html\n']);
  },
);

test('a report that cannot be written costs no other result', { tags: 'slow' }, async () => {
  const { run, path } = user();
  mkdirSync(path('out/report.html'), { recursive: true });
  const { status, stdout, stderr } = await run('simulate', ...WEEK, '--out', 'out');
  expect([status, stderr]).toEqual([1, expect.stringContaining('cannot write out/report.html')]);
  expect(stdout).toContain('Mean wait');
  expect(parse(readFileSync(path('out/jobs.csv')))).toHaveLength(401);
  expect(JSON.parse(readFileSync(path('out/summary.json'), 'utf8')).jobs).toBe(400);
});

test('jobs.csv keeps text as it is, unless a spreadsheet would compute it', async () => {
  const { ok, write, path } = user();
  const [plain, formulas] = [
    ['007', '-5', 'a=b', 'x, "y"'],
    ['=1+1', '+A1', '-2+3', '@SUM(A1)'],
  ];
  const rows = [...plain, ...formulas].map((text) => [text, text, text, 1]);
  write('w.csv', stringify([['id', 'name', 'user', 'runtime'], ...rows]));
  await ok('simulate', 'w.csv', '--out', 'out');
  const written = parse(readFileSync(path('out/jobs.csv')), { columns: true });
  for (const column of ['job_id', 'name', 'user'])
    expect(written.map((row) => row[column])).toEqual([
      ...plain,
      ...formulas.map((text) => `'${text}`),
    ]);
});

describeInBrowser('the report', (newPage) => {
  async function open(path, options) {
    const { page, problems } = await newPage({ offline: true, ...options });
    const requests = [];
    page.on('request', (request) => requests.push(request.url()));
    await page.goto(pathToFileURL(path).href);
    expect([problems, requests]).toEqual([[], [page.url()]]);
    expect(await page.content()).not.toMatch(/NaN|undefined|Infinity|<script|⚠/);
    const charts = await page
      .getByRole('img')
      .evaluateAll((images) => images.map((image) => image.getAttribute('aria-label')));
    const text = (selector) => page.locator(selector).first().innerText();
    return { page, charts, text };
  }

  test('of a replay says what happened, and how it was made', async () => {
    const { json, path } = user();
    const { deadlines } = await json('simulate', ...WEEK, '--seed', '7', '--out', 'out');
    const { page, charts, text } = await open(path('out/report.html'));
    expect(await text('h1')).toMatch(
      new RegExp(`^auto completed 400 jobs .* met ${deadlines.met} of 265 deadlines`),
    );
    expect(charts).toEqual(
      expect.arrayContaining([
        'Utilisation',
        'Queue length',
        'The schedule',
        'Mean wait by job class',
        'Deadlines met',
        'Load balance',
        'Utilisation against completed jobs',
        'Cost so far',
        "The learner's choices: auto",
      ]),
    );
    const bars = await page
      .getByRole('img', { name: 'The schedule' })
      .locator('rect title')
      .allTextContents();
    expect([bars.length, bars.filter((title) => title.includes(': late.')).length]).toEqual([
      400,
      deadlines.missed,
    ]);
    expect(await page.locator('footer dd').allInnerTexts()).toEqual([
      expect.stringMatching(/^gridlark simulate .*week\.csv.* --seed 7 --out out --json$/),
      '7',
      manifest.version,
    ]);
  });

  test('leaves out the charts that have nothing to say', async () => {
    const { ok, write, path } = user();
    write('one.csv', 'runtime\n5\n');
    await ok('simulate', 'one.csv', '--out', 'out');
    const { charts, text } = await open(path('out/report.html'));
    expect(await text('h1')).toBe('auto completed 1 job in 5s; no job waited.');
    expect(charts).toEqual(['Utilisation', 'The schedule']);
  });

  test('of a comparison ranks as the command does, in the dark and on a phone too', async () => {
    const { json, path } = user();
    const { policies } = await json(
      'compare',
      ...WEEK,
      '--policies',
      'random,pso,auto',
      '--seeds',
      '2',
      '--set',
      'start=random',
      '--out',
      'out',
    );
    const wide = await open(path('out/report.html'), { colorScheme: 'light' });
    expect(await wide.page.locator('tbody td:nth-child(2)').allInnerTexts()).toEqual(
      policies.map(({ policy }) => policy),
    );
    expect(await wide.text('h1')).toContain(policies[0].policy);
    expect(wide.charts).toEqual(
      expect.arrayContaining([
        'Deadlines missed',
        'Queue length under each policy',
        "The search's convergence: pso",
      ]),
    );
    const phone = await open(path('out/report.html'), {
      colorScheme: 'dark',
      viewport: { width: 400, height: 800 },
    });
    expect(phone.charts).toEqual(wide.charts);
    expect(await phone.page.evaluate('document.documentElement.scrollWidth')).toBe(400);
    const fill = ({ page }) =>
      page.evaluate('getComputedStyle(document.querySelector("rect")).fill');
    expect([await fill(wide), await fill(phone)]).toEqual([
      'rgb(0, 114, 178)',
      'rgb(86, 180, 233)',
    ]);
  });

  test('shows names as text', async () => {
    const { ok, write, path } = user();
    const name = (what) => `<script>"'&lt;${what}`;
    const closing = '</title></svg><img src=x>';
    const file = `${name('file')}.csv`;
    write(
      file,
      stringify([
        ['id', 'name', 'user', 'runtime'],
        ['1', name('job'), closing, 5],
        ['2', '', '', 5],
      ]),
    );
    const sites = ['site', 'other'].map((site) => ({
      name: name(site),
      pools: [{ name: 'p', cpus: 1 }],
    }));
    write('grid.json', JSON.stringify({ sites }));
    await ok('simulate', file, '--grid', 'grid.json', '--out', 'out');
    const { page, text } = await open(path('out/report.html'));
    expect(await page.locator('script, img').count()).toBe(0);
    expect(await page.title()).toContain(file);
    expect(await text('header')).toContain(file);
    expect(await page.locator('svg text').allTextContents()).toEqual(
      expect.arrayContaining([name('site'), `1 ${name('job')}`]),
    );
    expect(await page.locator('rect title').first().textContent()).toContain(
      `${name('job')} (${closing})`,
    );
    // Even markup that got in could not run.
    await expect(page.addScriptTag({ content: 'document.title = "ran"' })).rejects.toThrow(
      'Content Security Policy',
    );
  });

  test('stays small with many jobs on many sites', async () => {
    const { ok, write, path } = user();
    const rows = Array.from({ length: 20_000 }, (_, n) => `${3 * n},${1 + ((n * 7919) % 900)}`);
    write('w.csv', `submit,runtime\n${rows.join('\n')}`);
    const sites = Array.from({ length: 170 }, (_, n) => ({
      name: `s${n}`,
      price: n,
      pools: [{ name: 'p', cpus: 1 }],
    }));
    write('grid.json', JSON.stringify({ sites }));
    await ok('simulate', 'w.csv', '--grid', 'grid.json', '--policy', 'fcfs', '--out', 'out');
    expect(statSync(path('out/report.html')).size).toBeLessThan(500_000);
    const { text } = await open(path('out/report.html'));
    expect(await text('main')).toMatch(/165 other sites[^]*too many jobs to draw each/);
  });

  test('of a run names what did not complete', async () => {
    const { run, write, path } = user();
    write(
      'jobs.yaml',
      'jobs:\n  - { name: fine, run: "true" }\n  - { name: "<b>bad</b>", run: exit 3 }\n',
    );
    const { status, stdout } = await run('run', 'jobs.yaml', '--out', 'out');
    expect([status, stdout]).toEqual([1, expect.stringContaining('out/report.html')]);
    const { page, text } = await open(path('out/report.html'));
    expect(await text('h1')).toMatch(/^The run completed 1 of 2 jobs/);
    expect(await page.locator('td').allInnerTexts()).toEqual([
      '<b>bad</b>',
      'failed',
      'exit code 3',
    ]);
  });

  test("of a run shows its policy's workings", async () => {
    const { ok, write, path } = user();
    write('jobs.txt', 'true\ntrue\ntrue\n');
    write('grid.yaml', 'sites: [{ name: here, pools: [{ name: ws, count: 2, cpus: 1 }] }]');
    await ok('run', 'jobs.txt', '--grid', 'grid.yaml', '--policy', 'hill-climb', '--out', 'out');
    const { text } = await open(path('out/report.html'));
    expect(await text('main')).toContain("The search's convergence: hill-climb");
  });

  test("of a reproduction gives each claim's verdict", async () => {
    const { json, path } = user();
    const [{ claims, tables }] = await json('reproduce', 'cuckoo', '--out', 'out');
    const { page, charts } = await open(path('out/report.html'));
    expect(await page.locator('td b').allInnerTexts()).toEqual(
      claims.map(({ holds }) => (holds ? '✓ Holds' : '✕ Does not hold')),
    );
    expect(await page.locator('h3').allInnerTexts()).toEqual(tables.map(({ title }) => title));
    expect(charts).toEqual(['Cost', 'Mean wait, in seconds']);
  });
});
