import { expect, test } from 'vitest';
import { describeInBrowser } from '../support/browser.ts';
import { card, ownerWithBroker, signIn, textOf, visit } from '../support/dashboard.ts';

/** The owner has a job that ran, one that runs, and one whose promise is at risk. Ada's, job 4, waits. */
async function sharedBroker() {
  const owner = await ownerWithBroker();
  const ada = await owner.addAda();
  const terms = ['--cpus', '2', '--time', '1h', '--name', 'private'];
  await owner.ok('wait', await owner.submit('echo private', ...terms));
  await owner.submit(owner.held, ...terms);
  await owner.submit('true', ...terms, '--deadline', '3h');
  await ada.ok('submit', '--name', 'hers', '--', 'true');
  await owner.ok('drain', 'lab');
  await expect.poll(() => owner.broker.output.stderr).toContain('job 3 is at risk');
  return { owner, ada };
}

/** Signs in as the page does, and gives a `fetch` that carries the session. */
async function sessionOf(person) {
  const [url, code] = (await person.link()).split('#/sign-in/');
  const call = (path, body, headers) =>
    fetch(url + path, {
      headers: { ...headers, ...(body && { 'content-type': 'application/json' }) },
      ...(body && { method: 'POST', body: JSON.stringify(body) }),
    });
  const { id, secret } = await (await call('sign-in/sessions', { code })).json();
  return (path, body) => call(path, body, { authorization: `Bearer ${id}.${secret}` });
}

async function firstEvent(response) {
  let text = '';
  for await (const piece of response.body.pipeThrough(new TextDecoderStream())) {
    if ((text += piece).includes('\n\n')) break;
  }
  return JSON.parse(/^data: (.*)/.exec(text)[1]);
}

test("a member's session is sent nothing of anyone else's jobs", { tags: 'slow' }, async () => {
  const { owner, ada } = await sharedBroker();
  const [asOwner, asAda] = [await sessionOf(owner), await sessionOf(ada)];
  expect(await firstEvent(await asOwner('dashboard/events'))).toMatchObject({
    counts: { completed: 1, running: 1, queued: 2 },
    atRisk: { count: 1 },
  });
  expect(await firstEvent(await asAda('dashboard/events'))).toMatchObject({
    counts: { completed: 0, running: 0, queued: 1 },
    atRisk: { count: 0, first: [] },
  });
  for (const path of ['plan', 'jobs', 'jobs?search=private', 'jobs?array=1', 'jobs/1']) {
    expect(await (await asOwner(`dashboard/${path}`)).text()).toContain('private');
    expect(await (await asAda(`dashboard/${path}`)).text()).not.toContain('private');
  }
  expect((await asAda('dashboard/jobs/1/tail')).status).toBe(404);
  expect((await asAda('dashboard/learning')).status).toBe(403);
  expect((await asAda('api/v1/what-if', {})).status).toBe(403);
});

test("even the owner's session cannot get a token or a code", async () => {
  const asOwner = await sessionOf(await ownerWithBroker());
  expect((await asOwner('api/v1/members', { name: 'ada' })).status).toBe(403);
  expect((await asOwner('sign-in/codes', {})).status).toBe(403);
});

test("the dashboard's routes need a bearer, and are not in the API's document", async () => {
  const owner = await ownerWithBroker();
  const { url } = owner.broker;
  for (const path of ['events', 'jobs', 'jobs/1', 'jobs/1/tail', 'plan', 'learning'])
    expect((await fetch(`${url}/dashboard/${path}`)).status, path).toBe(401);
  expect((await fetch(`${url}/sign-in/codes`, { method: 'POST' })).status).toBe(401);
  const headers = { authorization: `Bearer ${(await owner.addAda()).token}` };
  const { paths } = await (await fetch(`${url}/api/v1/openapi.json`, { headers })).json();
  expect(Object.keys(paths).filter((path) => /dashboard|sign-in|assets/.test(path))).toEqual([]);
});

describeInBrowser("a member's dashboard", (newPage) => {
  test("shows their own jobs, and says what is the owner's alone", async () => {
    const { ada } = await sharedBroker();
    const { page } = await signIn(await newPage(), ada);
    for (const [route, text] of [
      ['', 'hers'],
      ['jobs/2', 'There is no job 2'],
      ['plan', 'hers'],
      ['jobs/4', 'lab/ws'],
      ['learner', 'only the broker’s owner'],
      ['jobs', 'hers'],
      ['what-if', 'A replay needs everyone’s jobs'],
    ]) {
      await visit(page, route);
      await textOf(page.getByRole('main')).toContain(text);
      expect(await page.content()).not.toContain('private');
    }
    await visit(page, '');
    await textOf(card(page, 'Promises at risk')).toContain('none');
  });
});
