import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  copyFileSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findProgram, freePort } from './needs.ts';
import { removeDirectory } from './scratch.ts';

/**
 * Starts an SSH server on loopback, for this account, with keys and a home directory of its own. Like
 * many real logins, it prints a banner before and after each command. The caller must `close` it.
 */
export async function sshd() {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), 'gridlark-sshd-')));
  const path = (name) => join(directory, name);
  const port = await freePort();
  mkdirSync(path('home'));
  // As root, sshd insists on this directory.
  if (process.getuid() === 0) mkdirSync('/run/sshd', { recursive: true });
  for (const key of ['host', 'user'])
    execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', path(key)]);
  /** Makes clients expect the server's own key (`host`), another one (`user`), or none. */
  const trust = (key) =>
    writeFileSync(path('known_hosts'), key ? `lab ${readFileSync(path(`${key}.pub`))}` : '');
  trust('host');
  copyFileSync(path('user.pub'), path('authorized'));
  writeFileSync(
    path('sshd_config'),
    `HostKey ${path('host')}
AuthorizedKeysFile ${path('authorized')}
AuthenticationMethods publickey
StrictModes no
PermitUserRC no
UsePAM ${process.getuid() === 0 ? 'yes' : 'no'}
SetEnv HOME=${path('home')}
ForceCommand printf Welcome; sh -c "$SSH_ORIGINAL_COMMAND"; echo Goodbye
`,
  );
  writeFileSync(
    path('ssh_config'),
    `Host *
HostName 127.0.0.1
Port ${port}
HostKeyAlias lab
IdentityFile ${path('user')}
IdentitiesOnly yes
IdentityAgent none
UserKnownHostsFile ${path('known_hosts')}
GlobalKnownHostsFile /dev/null
`,
  );

  // One `sshd -i` a connection, as inetd would, so that connections can be counted and cut.
  const program = findProgram('sshd');
  const sockets = new Set();
  let connections = 0;
  const server = createServer({ noDelay: true }, (socket) => {
    const args = ['-i', '-f', path('sshd_config'), '-E', path('log')];
    const { stdin, stdout } = spawn(program, args, { stdio: ['pipe', 'pipe', 'ignore'] });
    connections++;
    sockets.add(socket);
    for (const stream of [socket, stdin]) stream.on('error', () => socket.destroy());
    socket.on('close', () => {
      sockets.delete(socket);
      for (const stream of [stdin, stdout]) stream.destroy();
    });
    stdout.pipe(socket).pipe(stdin);
  });
  const drop = () => sockets.forEach((socket) => socket.destroy());
  const start = () => once(server.listen(port, '127.0.0.1'), 'listening');
  const stop = () => new Promise((resolve) => (server.close(resolve), drop()));
  await start();
  return {
    /** For a site's `reach`. */
    reach: { ssh: 'lab', sshConfig: path('ssh_config') },
    home: path('home'),
    trust,
    /** Whether the account's key is accepted. */
    admit: (is) => writeFileSync(path('authorized'), is ? readFileSync(path('user.pub')) : ''),
    /** How many connections have been made, and how many are open. */
    connections: () => connections,
    open: () => sockets.size,
    /** Cuts every connection. `stop` also refuses new ones until `start`. Jobs run on. */
    drop,
    stop,
    start,
    async close() {
      await stop();
      await removeDirectory(directory);
    },
  };
}
