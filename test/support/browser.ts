import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { describeWith, findProgram } from './needs.ts';

/** A slow suite that drives Chromium. It is given `newPage(options)`, which takes Playwright's options for a context. */
export function describeInBrowser(name, suite) {
  describeWith(['chromium'], name, () => {
    let browser;
    beforeAll(async () => {
      const { chromium } = await import('playwright-core');
      browser = await chromium.launch({ executablePath: findProgram('chromium') });
    });
    afterAll(() => browser?.close());
    suite((options) => newPage(browser, options));
  });
}

/** A page that closes when the test ends. `problems` gathers its errors and any dialog that it opens. */
async function newPage(browser, options) {
  const page = await browser.newPage(options);
  onTestFinished(() => page.close());
  const problems = [];
  page.on('pageerror', (error) => problems.push(error.message));
  page.on('console', (message) => message.type() === 'error' && problems.push(message.text()));
  page.on('dialog', (dialog) => (problems.push(`dialog: ${dialog.message()}`), dialog.dismiss()));
  return { page, problems };
}
