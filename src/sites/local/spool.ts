import {
  existsSync,
  lstatSync,
  readFileSync,
  readlinkSync,
  renameSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { systemCode } from '../../model/errors.ts';
import type { EndReport } from '../site.ts';
import { endReportOf, NO_RECORD } from './end-report.ts';
import type { SeriesStatus } from './protocol.ts';

/** The claimant of a tag that was written off before any keeper took it. */
export const NOBODY = 'nobody';

export const KEEPER_LOG = 'keeper.log';

/** A symlink to the time from which the spool has every claim. */
const SINCE = 'since';

/**
 * The records that outlast both the broker and the keeper: who took each tag, and how it ended.
 * A series has one set of them, under its leader's tag.
 */
export class Spool {
  constructor(readonly directory: string) {}

  /** Notes the time, if the spool is new or has been emptied. Version 0.1.0 noted none, but left its keeper's log. */
  noteAge(): void {
    this.linkOnce(SINCE, existsSync(join(this.directory, KEEPER_LOG)) ? '0' : String(Date.now()));
  }

  /** Whether a claim that was made at this time would still be here. */
  hasClaimsFrom(timeMs: number): boolean {
    return Number(this.readLink(SINCE)) <= timeMs;
  }

  /** Takes the tag if nobody has, and returns whoever holds it. */
  claim(tag: string, claimant: string): string {
    return this.linkOnce(`${tag}.claim`, claimant);
  }

  claimant(tag: string): string | undefined {
    return this.readLink(`${tag}.claim`);
  }

  /** Lets a keeper that is about to be spawned start jobs. */
  permit(keeper: string): void {
    this.linkOnce(`${keeper}.permit`, String(Date.now()));
  }

  permitAgeMs(keeper: string): number {
    return Date.now() - Number(this.readLink(`${keeper}.permit`));
  }

  /** Removes a permit, and returns whether it was there. A keeper takes its own once it listens, and exits if it cannot. */
  takePermit(keeper: string): boolean {
    return this.remove(`${keeper}.permit`);
  }

  /** Records the process group. A follower's takes the place of its leader's. */
  noteGroup(tag: string, processGroup: number): void {
    this.remove(`${tag}.group`);
    symlinkSync(String(processGroup), join(this.directory, `${tag}.group`));
  }

  /** The job's process group, and about when it began. */
  readGroup(tag: string): { id: number; startedMs: number } | undefined {
    const path = join(this.directory, `${tag}.group`);
    const link = lstatSync(path, { throwIfNoEntry: false });
    return link && { id: Number(readlinkSync(path)), startedMs: link.mtimeMs };
  }

  forget(tag: string): void {
    for (const kind of ['claim', 'group', 'end']) this.remove(`${tag}.${kind}`);
  }

  /** Writes a line for each command. A write that fails leaves the earlier lines as they were. */
  writeReports(tag: string, status: SeriesStatus): void {
    const path = join(this.directory, `${tag}.end`);
    try {
      writeFileSync(`${path}.new`, status.map((report) => JSON.stringify(report)).join('\n'));
      renameSync(`${path}.new`, path);
    } catch (error) {
      this.remove(`${tag}.end.new`);
      throw error;
    }
  }

  /** The series' reports in order, once its keeper has finished with it or is gone. The last ones may be missing. */
  readReports(tag: string): EndReport[] {
    try {
      return readFileSync(join(this.directory, `${tag}.end`), 'utf8')
        .split('\n')
        .map(reportIn);
    } catch {
      return [];
    }
  }

  /** Returns whether the file was there. */
  remove(name: string): boolean {
    try {
      unlinkSync(join(this.directory, name));
      return true;
    } catch (error) {
      if (!isAbsence(error)) throw error;
      return false;
    }
  }

  /** Makes a symlink unless it exists, and returns its target. A symlink is made whole or not at all. */
  private linkOnce(name: string, target: string): string {
    const path = join(this.directory, name);
    try {
      symlinkSync(target, path);
      return target;
    } catch (error) {
      if (systemCode(error) !== 'EEXIST') throw error;
      return readlinkSync(path);
    }
  }

  private readLink(name: string): string | undefined {
    try {
      return readlinkSync(join(this.directory, name));
    } catch (error) {
      if (!isAbsence(error)) throw error;
      return undefined;
    }
  }
}

function isAbsence(error: unknown): boolean {
  return systemCode(error) === 'ENOENT' || systemCode(error) === 'ENOTDIR';
}

/** Parses a line. A power cut can leave half of one, and so could version 0.1.0 on a full disk. */
function reportIn(line: string): EndReport {
  try {
    return endReportOf(JSON.parse(line));
  } catch {
    return NO_RECORD;
  }
}
