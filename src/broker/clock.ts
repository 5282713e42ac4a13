export interface Clock {
  now(): number;
  /** Returns a function that cancels the call. */
  after(delayMs: number, action: () => void): () => void;
}
