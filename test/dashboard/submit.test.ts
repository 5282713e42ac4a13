import { expect, test } from 'vitest';
import { describeInBrowser } from '../support/browser.ts';
import {
  button,
  card,
  heading,
  ownerWithBroker,
  signIn,
  tabTo,
  textOf,
  visit,
} from '../support/dashboard.ts';
import { brokerWithPartner, BUSY_QUEUE } from '../support/partner-waits.ts';
import { dropAnswer, proxyTo } from '../support/proxy.ts';

async function fill(page, fields) {
  for (const [label, text] of Object.entries(fields))
    await page.getByLabel(label, { exact: true }).fill(text);
}

describeInBrowser('submitting from the dashboard', (newPage) => {
  const TOO_SOON = { Command: 'true', 'Time limit': '2h', Deadline: '1h' };

  test('the quote follows the form, and the job runs as it was typed', async () => {
    const owner = await ownerWithBroker();
    const { page, problems } = await signIn(await newPage(), owner, 'submit');
    await textOf(card(page, 'Quote')).toContain('With no deadline');
    await fill(page, { Command: 'echo "a  b" | sed s/a/é/', 'Time limit': 'soon' });
    await textOf(card(page, 'Quote')).toContain('Mend the marked field');
    await fill(page, { CPUs: '2', 'Time limit': '10m', Deadline: '1h' });
    await textOf(card(page, 'Quote')).toContain('The deadline can be promised: firm');
    await textOf(card(page, 'Quote')).toMatch(/Based on\s+your limit/);
    expect(await owner.json('jobs')).toEqual([]);

    await button(page, 'Submit').click();
    await heading(page, 'Job 1: echo').waitFor();
    await textOf(page.getByRole('log')).toBe('é  b\n');
    expect(await owner.json('show', '1')).toMatchObject({
      cpus: 2,
      limitSeconds: 600,
      promise: 'firm',
    });
    expect(problems).toEqual([]);
  });

  test('a deadline that cannot be met queues nothing until the counter-offer is taken', async () => {
    const owner = await ownerWithBroker();
    const { page } = await signIn(await newPage(), owner, 'submit');
    await fill(page, TOO_SOON);
    await textOf(card(page, 'Quote')).toContain('New deadline');
    await textOf(card(page, 'Quote')).toContain('Based on your limit.');
    await page.getByLabel('Deadline').press('Enter');
    await textOf(page.getByRole('alert')).toContain('Nothing was queued');
    expect(await owner.json('jobs')).toEqual([]);

    await button(page, 'Take offer 1 and submit').click();
    await heading(page, 'Job 1').waitFor();
    const { promise, deadline, submittedAt } = await owner.json('show', '1');
    expect(promise).toBe('firm');
    expect(Date.parse(deadline) - Date.parse(submittedAt)).toBeGreaterThan(2 * 3_600_000);
  });

  test('or it is submitted as best effort, with no promise', async () => {
    const owner = await ownerWithBroker();
    const { page } = await signIn(await newPage(), owner, 'submit');
    await fill(page, TOO_SOON);
    await button(page, 'Submit as best effort').click();
    await heading(page, 'Job 1').waitFor();
    expect(await owner.json('show', '1')).toMatchObject({ promise: null, limitSeconds: 7200 });
  });

  test("the quote lists a partner's wait, also for an array that is refused", async () => {
    const me = await brokerWithPartner();
    const link = async () => (await me.ok('open', '--print')).trim();
    const { page, problems } = await signIn(await newPage(), { link }, 'submit');
    const rows = card(page, 'Quote').getByRole('row');
    await textOf(rows).toMatch(/Usual wait\s+95% within.*far\/lab\/main\s+\d.*a guess/s);
    await page.getByText('More options').click();
    await fill(page, { ...TOO_SOON, Array: '1-3' });
    await textOf(card(page, 'Quote')).toMatch(/deadline cannot be.*far\/lab\/main.*first task/s);
    expect(problems).toEqual([]);
  });

  test('it says what would start sooner', async () => {
    const { page } = await signIn(await newPage(), await ownerWithBroker());
    const waits = [BUSY_QUEUE];
    await page.route('**/api/v1/quotes', async (route) =>
      route.fulfill({ json: { ...(await (await route.fetch()).json()), waits } }),
    );
    await visit(page, 'submit');
    await textOf(card(page, 'Quote')).toMatch(/north\/batch\s+2h 10m\s+19h\s+8,412 jobs/);
    await textOf(card(page, 'Quote')).toContain(
      'with a time limit of 1h 30m it would usually wait 4m',
    );
    await textOf(card(page, 'Quote')).toContain('with 1 CPU it would usually wait 20s');
  });

  test('a job that fits nowhere is refused with the reason, and the form is kept', async () => {
    const owner = await ownerWithBroker();
    const { page } = await signIn(await newPage(), owner, 'submit');
    await fill(page, { Command: 'make', CPUs: '64' });
    await button(page, 'Submit').click();
    await textOf(page.getByRole('alert')).toContain('64 CPUs');
    expect(await page.getByLabel('Command', { exact: true }).inputValue()).toBe('make');
    expect(await owner.json('jobs')).toEqual([]);
  });

  test('a form whose answer was lost queues its job once, and another once it is edited', async () => {
    const owner = await ownerWithBroker();
    let dropping = true;
    const proxy = await proxyTo(
      owner.broker.url,
      (answer, outgoing, { url }) =>
        dropping && url === '/api/v1/jobs' && dropAnswer(answer, outgoing),
    );
    const link = async () => (await owner.link()).replace(owner.broker.url, proxy.url);
    const { page } = await signIn(await newPage(), { link }, 'submit');
    for (const Command of ['echo one', 'echo two']) {
      await fill(page, { Command, Deadline: '1h' });
      await button(page, 'Submit').click();
      await textOf(page.getByRole('alert')).toContain('may have been queued');
    }
    dropping = false;
    await button(page, 'Submit').click();
    await heading(page, 'Job 2').waitFor();
    const commands = (await owner.json('jobs')).map(({ command }) => command.at(-1));
    expect(commands).toEqual(['echo one', 'echo two']);
  });

  test('the keyboard alone can negotiate, read the log and cancel', async () => {
    const owner = await ownerWithBroker();
    const { page, problems } = await signIn(await newPage(), owner);
    async function press(control) {
      await tabTo(page, control);
      await page.keyboard.press('Enter');
    }
    await press(page.getByRole('link', { name: 'Submit', exact: true }));
    const fields = { ...TOO_SOON, Command: `echo begun; ${owner.held}` };
    for (const [label, text] of Object.entries(fields)) {
      await tabTo(page, page.getByLabel(label, { exact: true }));
      await page.keyboard.type(text);
    }
    await press(button(page, 'Take offer 1 and submit'));
    await tabTo(page, page.getByRole('log'));
    await textOf(page.locator(':focus')).toBe('begun\n');

    await press(button(page, 'Cancel'));
    await page.getByRole('dialog').waitFor();
    await page.keyboard.press('Escape');
    await textOf(page.locator(':focus')).toBe('Cancel');
    expect((await owner.json('show', '1')).state).toBe('running');
    await page.keyboard.press('Enter');
    await press(button(page, 'Cancel the job'));
    await textOf(page.getByRole('status')).toContain('cancelled');
    expect((await owner.json('show', '1')).state).toBe('cancelled');
    expect(problems).toEqual([]);
  });
});
