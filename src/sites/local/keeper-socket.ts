import { once } from 'node:events';
import { existsSync, mkdirSync, statSync } from 'node:fs';
import { createServer, type Server, type Socket } from 'node:net';
import { basename, dirname, join } from 'node:path';

/** Where a later broker finds a keeper: a socket in the keeper's working directory, which is the spool. */
export class KeeperSocket {
  readonly directory = process.cwd();
  private readonly homeInode = statSync('..').ino;
  private server: Server | undefined;

  constructor(
    private readonly name: string,
    private readonly onBroker: (broker: Socket) => void,
  ) {}

  /** Whether the socket is still in the spool. The path is relative, because the home may be renamed. */
  get reachable(): boolean {
    return existsSync(join('..', basename(this.directory), this.name));
  }

  /** Whether the broker's home was deleted. A new one in the same place is another broker's. */
  get homeIsGone(): boolean {
    if (this.reachable) return false;
    const home = dirname(this.directory);
    return !existsSync(home) || statSync(home).ino !== this.homeInode;
  }

  /** Makes the socket at once, and resolves when it is listening. */
  async listen(): Promise<void> {
    // Jobs and brokers keep the process alive. The listener alone must not.
    this.server = createServer(this.onBroker).unref();
    await once(this.server.listen(`./${this.name}`), 'listening');
  }

  /** Listens in the directory that has taken the place of the spool, or throws. */
  returnToSpool({ create }: { create: boolean }): void {
    if (this.homeIsGone) throw new Error(`${dirname(this.directory)} was deleted`);
    if (!existsSync(this.directory)) {
      if (!create) throw new Error('the directory was deleted');
      mkdirSync(this.directory, { mode: 0o700 });
    }
    this.close();
    process.chdir(this.directory);
    this.listen().catch(() => undefined);
    if (!this.reachable) throw new Error('a socket cannot be made there');
  }

  close(): void {
    this.server?.close();
  }
}
