/** The recovered attempts that a site has yet to speak of, and those who wait for that. */
export class PendingRecoveries<Attempt> {
  private readonly unanswered = new Set<Attempt>();
  private readonly waiting: (() => void)[] = [];

  add(attempt: Attempt): void {
    this.unanswered.add(attempt);
  }

  async done(): Promise<void> {
    if (this.unanswered.size > 0) await new Promise<void>((resolve) => this.waiting.push(resolve));
  }

  answered(attempt: Attempt): void {
    this.unanswered.delete(attempt);
    if (this.unanswered.size === 0) this.giveUp();
  }

  giveUp(): void {
    this.unanswered.clear();
    for (const resolve of this.waiting.splice(0)) resolve();
  }
}
