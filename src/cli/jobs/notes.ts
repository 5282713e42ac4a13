import type { JobStatus } from '../../api/schemas.ts';
import { riskField } from '../output/describe.ts';
import { FirstFew } from '../output/first-few.ts';
import { holdUpOf } from '../wait/follow.ts';

type Noted = Pick<JobStatus, 'id' | 'state' | 'site' | 'reason' | 'deadline' | 'riskReason'>;

/** What a list of jobs has no column for: why some are held up, or at risk. */
export class Notes {
  private readonly holdUps = new FirstFew();
  private readonly risks = new FirstFew();

  add(job: Noted): void {
    const holdUp = holdUpOf(job);
    if (holdUp) this.holdUps.add(holdUp);
    if (job.riskReason)
      this.risks.add(`job ${job.id} is ${riskField(job)[0].toLowerCase()}: ${job.riskReason}`);
  }

  messages(): string[] {
    return [this.holdUps, this.risks].filter(({ count }) => count > 0).map((few) => few.join('\n'));
  }
}
