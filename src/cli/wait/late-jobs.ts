import type { JobStatus } from '../../api/schemas.ts';
import { lateText } from '../output/describe.ts';
import { FirstFew } from '../output/first-few.ts';
import { complain } from '../output/print.ts';

/** Names the first few jobs that ended late, with one line for an array however many of its tasks did. */
export class LateJobs {
  private readonly lines = new FirstFew();
  private last: { id: string; name: string; lateSeconds: number; lateTasks: number } | undefined;

  /** Give it ended jobs in the order of submission. */
  add({ id: taskId, name, lateSeconds }: JobStatus): void {
    if (!lateSeconds) return;
    const [id = '', task] = taskId.split('.');
    if (this.last?.id !== id) this.addLine();
    const last = (this.last ??= { id, name, lateSeconds, lateTasks: 0 });
    last.lateSeconds = Math.max(last.lateSeconds, lateSeconds);
    if (task !== undefined) last.lateTasks++;
  }

  report(): void {
    this.addLine();
    if (this.lines.count > 0) complain(this.lines.join('\n'));
  }

  private addLine(): void {
    const { last } = this;
    if (!last) return;
    const ended = last.lateTasks > 0 ? 'ended with' : 'ended';
    this.lines.add(`job ${last.id} (${last.name}) ${ended} ${lateText(last) ?? ''}`);
    this.last = undefined;
  }
}
