export class RunningMean {
  value = 0;
  private count = 0;

  copy(): RunningMean {
    return Object.assign(new RunningMean(), this);
  }

  /** Returns the new mean. */
  add(sample: number): number {
    return (this.value += (sample - this.value) / ++this.count);
  }
}
