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
import { endReportOf, NO_RECORD } from './end-report.ts';

/** The records that outlast both the broker and the keeper: who took each tag, and how it ended. */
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

  noteGroup(tag: string, processGroup: number): void {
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

  writeReport(tag: string, report: EndReport): void {
    writeFileSync(join(this.directory, `${tag}.end`), JSON.stringify(report));
  }

  /** For a tag whose keeper has finished with it, or is gone. */
  readReport(tag: string): EndReport {
    try {
      return endReportOf(JSON.parse(readFileSync(join(this.directory, `${tag}.end`), 'utf8')));
    } catch {
      return NO_RECORD;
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
