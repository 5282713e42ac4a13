import { readFileSync } from 'node:fs';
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

describeInBrowser('the whole grid in the dashboard', (newPage) => {
  test('the overview and the plan follow the broker', async () => {
    const owner = await ownerWithBroker();
    const { page, problems } = await signIn(await newPage(), owner);
    await textOf(card(page, 'Queue')).toContain('Nothing is running or waiting');
    await owner.submit(owner.held, '--name', 'first', '--cpus', '2', '--time', '1h');
    await owner.submit('true', '--name', 'second', '--time', '1h', '--deadline', '3h');
    await textOf(card(page, 'Queue')).toMatch(/first\s+running.*second\s+queued.*firm/s);
    await textOf(card(page, 'Sites')).toContain('2 of 2 CPUs');

    await visit(page, 'plan');
    await textOf(card(page, 'Timeline')).toMatch(/running.*planned.*deadline/s);
    await card(page, 'Timeline').locator('a', { hasText: '2 second' }).click();
    await heading(page, 'Job 2: second').waitFor();

    await visit(page, '');
    await owner.ok('drain', 'lab');
    await textOf(card(page, 'Sites')).toContain('draining');
    await textOf(card(page, 'Promises at risk')).toMatch(/1 at risk.*second/s);
    await owner.ok('cancel', '2');
    expect(problems).toEqual([]);
  });

  test('a faulty site is shown with its cause, and so is the job that it sent back', async () => {
    const owner = await ownerWithBroker();
    await owner.broker.kill();
    owner.write(
      'grid.yaml',
      'sites: [{ name: lab, setup: "echo no module >&2; exit 1", pools: [{ name: ws, cpus: 1 }] }]',
    );
    await owner.restart();
    await owner.submit('true');
    const { page, problems } = await signIn(await newPage(), owner);
    await textOf(card(page, 'Sites')).toMatch(/faulty.*no module/s);
    await visit(page, 'jobs/1');
    await textOf(page.locator('.standing')).toMatch(/queued.*no module/s);
    expect(problems).toEqual([]);
  });

  test('the learner shows what it has met, and history is replayed with a change', async () => {
    const owner = await ownerWithBroker();
    await owner.ok('wait', await owner.submit('sleep 0.3', '--array', '1-8', '--time', '1m'));
    const { page, problems } = await signIn(await newPage(), owner, 'learner');
    await card(page, 'What it would choose now').getByRole('table').waitFor();

    await visit(page, 'what-if');
    await page.getByLabel('One more pool').selectOption('lab');
    await page.getByLabel('CPUs').fill('many');
    await button(page, 'Replay').click();
    await textOf(page.getByRole('alert')).toContain('CPUs');
    await page.getByLabel('CPUs').fill('6');
    await page.getByLabel('Policy').selectOption('fcfs');
    await button(page, 'Replay').click();
    await textOf(card(page, 'Outcome')).toMatch(
      /Under fcfs and with 6 more CPUs at lab, the mean wait falls from \S+ to 0s.*Jobs\s+8\s+8\s+8/s,
    );

    const [download] = await Promise.all([
      page.waitForEvent('download'),
      button(page, 'Download history').click(),
    ]);
    expect(readFileSync(await download.path(), 'utf8')).toBe(await owner.ok('export'));
    expect(problems).toEqual([]);
  });

  test('no view is wider than a narrow screen', async () => {
    const owner = await ownerWithBroker();
    await owner.submit(owner.held, '--name', 'long'.repeat(40), '--time', '1h', '--deadline', '2h');
    const { page } = await signIn(await newPage({ viewport: { width: 400, height: 700 } }), owner);
    for (const [route, last] of [
      ['', 'longlong'],
      ['plan', 'Running, and next'],
      ['jobs', 'longlong'],
      ['jobs/1', 'chosen'],
      ['submit', 'Should start'],
      ['learner', 'What it would choose'],
      ['what-if', 'One more pool'],
    ]) {
      await visit(page, route);
      await textOf(page.getByRole('main')).toContain(last);
      expect(await page.evaluate(() => document.documentElement.scrollWidth), route).toBe(400);
    }
  });
});
