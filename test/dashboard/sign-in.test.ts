import { expect, test } from 'vitest';
import { describeInBrowser } from '../support/browser.ts';
import { button, heading, ownerWithBroker, signIn, textOf } from '../support/dashboard.ts';

describeInBrowser('signing in to the dashboard', (newPage) => {
  test('a link works once, and leaves neither code nor cookie behind', async () => {
    const owner = await ownerWithBroker();
    const link = await owner.link();
    const { page, problems } = await signIn(await newPage(), { link: () => link });
    expect(page.url()).toBe(`${owner.broker.url}/#/`);
    expect(await page.context().cookies()).toEqual([]);
    await page.reload();
    await heading(page, 'Overview').waitFor();
    expect(problems).toEqual([]);

    const { page: second } = await newPage();
    const response = await second.goto(link);
    expect(response.headers()['content-security-policy']).toContain("default-src 'none'");
    await heading(second, 'Sign in').waitFor();
    await textOf(second.getByRole('alert')).toContain('The link has been used');
  });

  test('a new tab shares the session, and signing out ends it in both', async () => {
    const owner = await ownerWithBroker();
    const { page } = await signIn(await newPage(), owner);
    const [tab] = await Promise.all([
      page.context().waitForEvent('page'),
      page.getByRole('link', { name: 'Plan', exact: true }).click({ button: 'middle' }),
    ]);
    await heading(tab, 'Plan').waitFor();
    await button(tab, 'Sign out').click();
    await heading(page, 'Sign in').waitFor();
    await page.reload();
    await heading(page, 'Sign in').waitFor();
    expect(await page.getByRole('navigation').count()).toBe(0);
  });

  test.each([
    ['revoked', ['remove', 'ada']],
    ['replaced', ['add', 'ada', '--replace']],
  ])('a token that is %s signs its page out', async (_, command) => {
    const owner = await ownerWithBroker();
    const { page } = await signIn(await newPage(), await owner.addAda(), 'jobs');
    await owner.ok('member', ...command);
    await heading(page, 'Sign in').waitFor();
    await textOf(page.getByRole('alert')).toContain('The session has ended');
  });

  test('a broker that goes away shows as such, and the page recovers by itself', async () => {
    const owner = await ownerWithBroker();
    await owner.submit(`echo before; ${owner.held}; echo after`);
    const { page } = await signIn(await newPage(), owner, 'jobs/1');
    await textOf(page.getByRole('log')).toBe('before\n');

    await owner.broker.kill();
    await textOf(page.getByRole('alert')).toContain('The broker is not answering');
    await textOf(page.getByRole('log')).toBe('before\n');
    owner.release();
    expect((await owner.restart()).url).toBe(owner.broker.url);
    await textOf(page.getByRole('log')).toBe('before\nafter\n');
    await textOf(page.getByRole('status')).toMatch(/Live\ncompleted/);
    await textOf(page.getByRole('alert')).toBe('');
  });
});
