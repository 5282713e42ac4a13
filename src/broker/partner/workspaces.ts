import { createHash, randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, realpathSync, renameSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import type { InputsAnswer } from '../../api/partner.ts';
import { badInput, messageOf } from '../../model/errors.ts';
import { DAY_MS, formatSize } from '../../model/units.ts';
import { declaredOutputs, parentsOf, type Outputs } from '../../sites/files/outputs.ts';
import { unpackOutputs } from '../../sites/files/unpack.ts';
import type { BrokerOptions } from '../broker-options.ts';
import { declaredFiles } from '../submission/files.ts';
import type { Forward } from '../store/records.ts';
import { metered } from './archives.ts';

/** How long the files of a job that has ended wait for a sender that does not come back. */
export const KEEP_MS = 30 * DAY_MS;
/** Holds directories that are on their way in or out. What a crash leaves there is nobody's. */
const TRANSIT = 'transit';
const RECALLS_IN_A_SLICE = 1000;

class NoRoom extends Error {}

/** The private directories of forwarded jobs whose files are carried. */
export class Workspaces {
  /** By member: the bytes of uploads that are under way. */
  private readonly arriving = new Map<string | null, number>();

  constructor(private readonly options: BrokerOptions) {
    const transit = join(options.forwardedDirectory, TRANSIT);
    for (const name of existsSync(transit) ? readdirSync(transit) : [])
      void this.discard(join(transit, name));
    void this.expireRecalls();
  }

  /** The tag's directory, with any inputs that were sent, and the directories that its outputs go in. */
  open(forward: Forward, files: Outputs): string {
    const { store, clock } = this.options;
    if (!store.forwards.hasWorkspace(forward)) store.forwards.addWorkspace(forward, 0, clock.now());
    const path = this.pathOf(forward);
    mkdirSync(path, { recursive: true });
    const declared = declaredFiles({ outputs: [...files.outputs] }, path, files.outputPatterns);
    for (const output of declared ? declaredOutputs(declared) : []) {
      try {
        for (const parent of parentsOf(output)) mkdirSync(join(path, parent), { recursive: true });
      } catch (error) {
        throw badInput(
          `cannot make a directory for the output ${output.path}: ${messageOf(error)}`,
        );
      }
    }
    return path;
  }

  /** The inputs are put in place only when whole, and only if `isWanted` still holds by then. */
  async receive(
    forward: Forward,
    archive: AsyncIterable<Uint8Array>,
    isWanted: () => boolean,
  ): Promise<InputsAnswer> {
    if (!isWanted()) return {};
    const { store, clock, mostInputBytes } = this.options;
    const { member } = forward;
    const most = formatSize(mostInputBytes);
    let inputBytes = 0;
    const charge = (bytes: number) => {
      inputBytes += bytes;
      const arrivingBytes = this.countArriving(member, bytes);
      if (inputBytes > mostInputBytes) throw badInput(`its inputs are larger than ${most}`);
      if (arrivingBytes + store.forwards.inputBytes(member) > mostInputBytes) throw new NoRoom();
    };
    this.remove(forward);
    const draft = this.inTransit();
    try {
      mkdirSync(draft);
      await unpackOutputs(metered(archive, charge), draft);
      if (!isWanted()) return {};
      this.remove(forward);
      store.forwards.addWorkspace(forward, inputBytes, clock.now());
      renameSync(draft, this.pathOf(forward));
      return {};
    } catch (error) {
      if (error instanceof NoRoom)
        return { wait: `waiting for room among the ${most} of inputs that the partner holds` };
      throw badInput(messageOf(error));
    } finally {
      this.countArriving(member, -inputBytes);
      await this.discard(draft);
    }
  }

  remove(forward: Forward): void {
    const { forwards } = this.options.store;
    if (!forwards.hasWorkspace(forward)) return;
    const [path, removed] = [this.pathOf(forward), this.inTransit()];
    if (existsSync(path)) renameSync(path, removed);
    forwards.removeWorkspace(forward);
    void this.discard(removed);
  }

  /** Removes what senders have left behind. */
  sweep(): void {
    const { store, clock } = this.options;
    const staleMs = clock.now() - KEEP_MS;
    for (const forward of store.forwards.workspacesBefore(staleMs)) {
      const job = store.forwardedJob(forward);
      if (!job || (job.finishedMs ?? Infinity) < staleMs) this.remove(forward);
    }
    void this.expireRecalls();
  }

  /** Forgets old recalled tags. They only block a request that was already on its way. */
  private async expireRecalls(): Promise<void> {
    const { store, clock, log } = this.options;
    const nowMs = clock.now();
    try {
      while (
        store.isOpen &&
        store.forwards.expireRecalls(nowMs - KEEP_MS, nowMs, RECALLS_IN_A_SLICE)
      )
        await setImmediate();
    } catch (error) {
      log.warn(`cannot forget the tags that partners took back: ${messageOf(error)}`);
    }
  }

  private countArriving(member: string | null, bytes: number): number {
    const total = (this.arriving.get(member) ?? 0) + bytes;
    this.arriving.set(member, total);
    return total;
  }

  private discard(path: string): Promise<void> {
    return rm(path, { recursive: true, force: true }).catch((error: unknown) =>
      this.options.log.warn(`cannot remove a forwarded job's files: ${messageOf(error)}`),
    );
  }

  /** A workspace's directory. A tag is the caller's text, so only its digest is used. */
  private pathOf({ member, tag }: Forward): string {
    const digest = createHash('sha256').update(JSON.stringify([member, tag]));
    return join(this.root(), digest.digest('hex').slice(0, 32));
  }

  private inTransit(): string {
    return join(this.root(), TRANSIT, randomUUID());
  }

  private root(): string {
    const { forwardedDirectory } = this.options;
    mkdirSync(join(forwardedDirectory, TRANSIT), { recursive: true, mode: 0o700 });
    return realpathSync(forwardedDirectory);
  }
}
