import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { expectRefusal, user } from './support/cli.ts';

const GRID = 'sites: [{ name: lab, allow: ["@physics"], pools: [{ name: all, cpus: 2 }] }]';

test('a member works with a token that is not stored, until it is revoked', async () => {
  const owner = user();
  owner.write('grid.yaml', GRID);
  const { url } = await owner.serve('--grid', 'grid.yaml');
  const token = (await owner.ok('member', 'add', 'ada', '--group', 'physics')).trim();
  const ada = (...args) => user().start(args, { GRIDLARK_URL: url, GRIDLARK_TOKEN: token }).done;

  await owner.ok('wait', await owner.submit('true'));
  expect((await ada('submit', '--parsable', '--', 'sleep', '600')).stdout).toBe('2\n');
  expect(JSON.parse((await ada('jobs', '--json')).stdout)).toMatchObject([
    { id: '2', user: 'ada' },
  ]);
  expectRefusal(await ada('cancel', '1'), 'there is no job 1');
  for (const args of [
    ['member', 'add', 'eve'],
    ['member', 'list'],
    ['member', 'remove', 'ada'],
    ['drain', 'lab'],
  ])
    expectRefusal(await ada(...args), "only the broker's owner", 1);
  expect(await owner.json('member', 'list')).toMatchObject([
    { name: 'ada', groups: ['physics'], sites: ['lab'] },
  ]);
  const stored = readdirSync(owner.home).filter((name) => name.startsWith('gridlark.db'));
  expect(stored.map((name) => readFileSync(join(owner.home, name), 'latin1')).join()).not.toContain(
    token,
  );

  expectRefusal(await owner.run('member', 'add', 'ada'), 'a member already', 1);
  expect(await owner.ok('member', 'remove', 'ada')).toContain('cancelled 1 job');
  expectRefusal(await ada('jobs'), 'revoked', 1);
  await expect.poll(async () => (await owner.json('show', '2')).state).toBe('cancelled');
});

test('listening beyond loopback is refused without TLS or a proxy', { tags: 'slow' }, async () => {
  expectRefusal(await user().run('serve', '--host', '0.0.0.0'), '--behind-proxy');
  expectRefusal(
    await user().run('serve', '--tls-cert', 'a', '--tls-key', 'b'),
    'cannot use a with b',
  );
});

test(
  "with TLS a client must trust the certificate, and this machine's clients need no set-up",
  { tags: 'slow' },
  async () => {
    const owner = user();
    const request =
      'req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem';
    execFileSync('openssl', request.split(' '), { cwd: owner.directory, stdio: 'ignore' });
    const { url } = await owner.serve('--tls-cert', 'cert.pem', '--tls-key', 'key.pem');
    const remote = {
      GRIDLARK_URL: url,
      GRIDLARK_TOKEN: (await owner.ok('member', 'add', 'ada')).trim(),
    };
    expect(url).toMatch(/^https:/);
    expectRefusal(await user().start(['sites'], remote).done, 'SELF_SIGNED');
    const trusting = { ...remote, NODE_EXTRA_CA_CERTS: owner.path('cert.pem') };
    expect((await user().start(['sites'], trusting).done).stdout).toContain('closed to you');
  },
);
