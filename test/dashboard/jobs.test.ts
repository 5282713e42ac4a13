import { expect, test } from 'vitest';
import { describeInBrowser } from '../support/browser.ts';
import {
  button,
  card,
  heading,
  ownerWithBroker,
  signIn,
  textOf,
  visit,
} from '../support/dashboard.ts';

const listed = (page) =>
  expect.poll(async () =>
    (await page.getByRole('table', { name: 'Jobs' }).getByRole('link').allInnerTexts()).map(
      (text) => text.split(/\s/)[0],
    ),
  );

describeInBrowser('jobs in the dashboard', (newPage) => {
  test('the list is searched and filtered, and Back returns to the same list', async () => {
    const owner = await ownerWithBroker();
    await owner.submit('true', '--name', 'align 100%');
    await owner.submit('exit 3', '--name', 'align 1000');
    await owner.submit('echo "x\\y"', '--name', 'Übersicht');
    const { page, problems } = await signIn(await newPage(), owner, 'jobs');
    await listed(page).toEqual(['3', '2', '1']);
    for (const [words, ids] of [
      ['100%', ['1']],
      ['"x\\y"', ['3']],
      ['exit align', ['2']],
      ['übersicht', ['3']],
      ["' OR 1=1 --", []],
      ['ALIGN', ['2', '1']],
    ]) {
      await page.getByRole('searchbox').fill(words);
      await listed(page).toEqual(ids);
    }
    await page.getByRole('radio', { name: 'failed 1' }).click();
    await listed(page).toEqual(['2']);

    await page.getByRole('link', { name: 'align 1000' }).click();
    await textOf(card(page, 'Details')).toMatch(/Exit code\s+3/);
    await page.goBack();
    await listed(page).toEqual(['2']);
    expect(await page.getByRole('searchbox').inputValue()).toBe('ALIGN');
    await page.getByRole('link', { name: 'Jobs', exact: true }).click();
    await listed(page).toEqual(['3', '2', '1']);
    expect(problems).toEqual([]);
  });

  test('a late job says so in the list and on its page, and a waiting one has its basis', async () => {
    const owner = await ownerWithBroker();
    const past = ['--best-effort', '--deadline', '2001-01-01T00:00'];
    await owner.submit('true', '--array', '1-2', '--wait', ...past);
    await owner.submit(owner.held, '--cpus', '2', '--time', '1h');
    await owner.submit('date', '--time', '1m');
    const { page, problems } = await signIn(await newPage(), owner, 'jobs');
    await textOf(page.getByRole('table', { name: 'Jobs' })).toMatch(/\d+d.* late/);
    await visit(page, 'jobs/1');
    await textOf(page.getByRole('main')).toMatch(/2 tasks late, by up to \d+d/);
    await visit(page, 'jobs/3');
    await textOf(card(page, 'Details')).toMatch(/Based on\s+your limit/);
    await textOf(card(page, 'Why it is waiting')).toContain('It should run in lab/ws');
    expect(problems).toEqual([]);
  });

  test('a long list draws only the rows in view, and any of them can be cancelled', async () => {
    const owner = await ownerWithBroker();
    await owner.ok('drain', 'lab');
    await owner.submit('true', '--array', '1-5000');
    const { page } = await signIn(await newPage(), owner, 'jobs');
    await listed(page).toContain('1.5000');
    await page.getByRole('table').press('End');
    await listed(page).toContain('1.1');
    expect(await page.getByRole('row').count()).toBeLessThan(60);

    await button(page, 'Cancel job 1.2').click();
    await button(page, 'Cancel the job').click();
    await page.getByRole('radio', { name: 'cancelled 1' }).click();
    await listed(page).toEqual(['1.2']);
  });

  test.each([
    [3, 'Details'],
    [1500, 'Details\nTask 1.2'],
  ])('an array of %i has a page that lists its tasks, and cancels them all', async (size, head) => {
    const owner = await ownerWithBroker();
    await owner.ok('drain', 'lab');
    await owner.submit('true', '--array', `1-${size}`);
    await owner.ok('cancel', '1.1');
    const { page } = await signIn(await newPage(), owner, 'jobs/1');
    await textOf(page.getByRole('status')).toContain('queued');
    await textOf(card(page, 'Why it is waiting')).toContain('Task 1.2');
    await textOf(card(page, 'Details').locator('.card-head')).toBe(head);
    await listed(page).toEqual(expect.arrayContaining(['1.1', '1.2', '1.3']));
    await button(page, 'Cancel').click();
    await button(page, 'Cancel the job').click();
    await page.getByRole('radio', { name: `cancelled ${size.toLocaleString('en-US')}` }).waitFor();
  });

  test("a job's page says why it waits, follows its log, and shows each attempt", async () => {
    const owner = await ownerWithBroker();
    const first = await owner.submit(owner.held, '--cpus', '2');
    const id = await owner.submit(
      `echo early; until [ -e go ] || [ ! -e grid.yaml ]; do sleep 0.1; done
       printf '1%%\\r\\033[32m99%%\\033[0m\\n'; echo oops >&2; exit 1`,
    );
    const { page, problems } = await signIn(await newPage(), owner, `jobs/${id}`);
    await textOf(card(page, 'Why it is waiting')).toContain('lab/ws');
    await owner.ok('cancel', first);
    const output = page.getByRole('log', { name: 'Standard output' });
    await textOf(output).toBe('early\n');
    owner.write('go');
    await textOf(output).toBe('early\n99%\n');
    await textOf(page.getByRole('log', { name: 'Standard error' })).toBe('oops\n');
    await textOf(card(page, 'Why this pool')).toContain('chosen');

    await button(page, 'Retry').click();
    await button(page, 'Queue it again').click();
    await textOf(card(page, 'Attempts')).toMatch(/1\s+lab\/ws.*failed.*\n2\s+lab\/ws.*failed/s);
    expect(problems).toEqual([]);
  });

  test('a large log shows its end, and says so', async () => {
    const owner = await ownerWithBroker();
    await owner.submit('seq 1000000');
    const { page } = await signIn(await newPage(), owner, 'jobs/1');
    await textOf(page.getByRole('log')).toMatch(/\n999999\n1000000\n$/);
    await textOf(card(page, 'Log')).toContain('Only the end');
  });

  test('names, commands and logs stay text in every view', async () => {
    const markup = '<img src=x onerror=alert(1)></pre><script>alert(2)</script>&amp;';
    const owner = await ownerWithBroker();
    await owner.submit(`echo '${markup}'; ${owner.held}`, '--name', markup, '--time', '1h');
    const { page, problems } = await signIn(await newPage(), owner);
    for (const [route, place] of [
      ['', card(page, 'Queue')],
      ['jobs', page.getByRole('table')],
      ['plan', card(page, 'Timeline')],
      ['jobs/1', heading(page, 'Job 1')],
      ['jobs/1', page.getByRole('group', { name: 'Command' })],
      ['jobs/1', page.getByRole('log')],
    ]) {
      await visit(page, route);
      await expect.poll(() => place.textContent()).toContain(markup);
      expect(await page.locator('main img, main script').count()).toBe(0);
    }
    expect(problems).toEqual([]);
  });
});
