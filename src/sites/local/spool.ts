import {
  lstatSync,
  readFileSync,
  readlinkSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { systemCode } from '../../model/errors.ts';
import type { EndReport } from '../site.ts';
import { endReportOf } from './end-report.ts';
import type { Standing } from './protocol.ts';

/**
 * The records that outlast both the broker and the keeper: who took each tag, and how it ended.
 * A series has one set of them, under its leader's tag.
 */
export class Spool {
  constructor(readonly directory: string) {}

  /** Takes the tag if nobody has, and returns whoever holds it. A symlink is made whole or not at all. */
  claim(tag: string, claimant: string): string {
    const path = join(this.directory, `${tag}.claim`);
    try {
      symlinkSync(claimant, path);
      return claimant;
    } catch (error) {
      if (systemCode(error) !== 'EEXIST') throw error;
      return readlinkSync(path);
    }
  }

  isClaimed(tag: string): boolean {
    return Boolean(lstatSync(join(this.directory, `${tag}.claim`), { throwIfNoEntry: false }));
  }

  /** A follower's group takes the place of its leader's. */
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

  /** A tag that never ran keeps its claim, which is all that stops a slow keeper from running it. */
  forget(tag: string): void {
    if (!this.remove(`${tag}.group`)) return;
    this.remove(`${tag}.claim`);
    this.remove(`${tag}.end`);
  }

  /** A line for each command. */
  writeReports(tag: string, standing: Standing): void {
    const lines = standing.map((report) => JSON.stringify(report));
    writeFileSync(join(this.directory, `${tag}.end`), lines.join('\n'));
  }

  /** By place, for a tag whose keeper has finished with it or is gone. Those at the end may be missing. */
  readReports(tag: string): EndReport[] {
    try {
      const lines = readFileSync(join(this.directory, `${tag}.end`), 'utf8').split('\n');
      return lines.map((line) => endReportOf(JSON.parse(line)));
    } catch {
      return [];
    }
  }

  /** Returns whether the file was there. */
  private remove(name: string): boolean {
    try {
      unlinkSync(join(this.directory, name));
      return true;
    } catch (error) {
      if (systemCode(error) !== 'ENOENT') throw error;
      return false;
    }
  }
}
