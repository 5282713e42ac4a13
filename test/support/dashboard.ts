import { rmSync } from 'node:fs';
import { expect } from 'vitest';
import { user } from './cli.ts';

const GRID = 'sites: [{ name: lab, allow: [ada], pools: [{ name: ws, cpus: 2 }] }]';

/** An owner with a running broker of two CPUs, which are open to the member `ada`. */
export async function ownerWithBroker(...flags) {
  const owner = user();
  owner.write('grid.yaml', GRID);
  owner.write('hold');
  const restart = () => owner.serve('--grid', 'grid.yaml', ...flags);
  const broker = await restart();
  return {
    ...owner,
    broker,
    restart,
    /** A script that runs until `release`, or the end of the test. */
    held: `while [ -e '${owner.path('hold')}' ]; do sleep 0.1; done`,
    release: () => rmSync(owner.path('hold')),
    link: async () => (await owner.ok('open', '--print')).trim(),
    async addAda() {
      const token = (await owner.ok('member', 'add', 'ada')).trim();
      const connection = { GRIDLARK_URL: broker.url, GRIDLARK_TOKEN: token };
      async function ok(...args) {
        const { status, stdout, stderr } = await owner.start(args, connection).done;
        expect(status, stderr).toBe(0);
        return stdout.trim();
      }
      return { token, ok, link: () => ok('open', '--print') };
    },
  };
}

/** Opens a person's sign-in link in a new page, and goes to the route. */
export async function signIn({ page, problems }, person, route = '') {
  page.setDefaultTimeout(60_000);
  await page.goto(await person.link());
  await heading(page, 'Overview').waitFor();
  await visit(page, route);
  return { page, problems };
}

export const visit = (page, route) => page.evaluate((to) => (location.hash = `#/${to}`), route);

export const heading = (page, name) => page.getByRole('heading', { level: 1, name });

export const card = (page, name) => page.getByRole('region', { name, exact: true });

export const button = (page, name) => page.getByRole('button', { name, exact: true });

/** Polls the text that a reader would see. */
export const textOf = (locator) =>
  expect.poll(async () => (await locator.allInnerTexts()).join('\n'));

/** Presses Tab until the control has the focus, and fails if the keyboard cannot reach it. */
export async function tabTo(page, control) {
  await control.waitFor();
  for (let presses = 0; presses < 60; presses++) {
    if (await control.evaluate((element) => element === document.activeElement)) return;
    await page.keyboard.press('Tab');
  }
  throw new Error(`Tab never reaches ${control}`);
}
