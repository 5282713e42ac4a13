import { chromium } from 'playwright-core';
import { afterAll, beforeAll, describe, onTestFinished, test } from 'vitest';
import { findProgram } from './needs.ts';

const executablePath = findProgram('chromium');

/**
 * A suite that drives Chromium. Without it the suite is skipped, or fails under GRIDLARK_REQUIRE_TOOLS.
 * `suite` is given `newPage(options)`, which takes Playwright's options for a context.
 */
export function describeInBrowser(name, suite) {
  const run = () => {
    let browser;
    beforeAll(async () => {
      browser = await chromium.launch({ executablePath });
    });
    afterAll(() => browser?.close());
    suite((options) => newPage(browser, options));
  };
  if (executablePath) return describe(name, run);
  const problem = `"${name}": it needs chromium`;
  if (process.env.GRIDLARK_REQUIRE_TOOLS)
    return test(name, () => Promise.reject(new Error(`Cannot run ${problem}`)));
  process.stderr.write(`Skipping ${problem}.\n`);
  return describe.skip(name, run);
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
