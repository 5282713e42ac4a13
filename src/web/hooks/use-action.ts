import { useState } from 'react';

/** Runs one request of the user's at a time, and holds its failure. */
export function useAction() {
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState<Error>();
  const clear = () => setError(undefined);

  function run(action: () => Promise<void>): void {
    if (busy) return;
    setBusy(true);
    clear();
    action()
      .catch((failure: unknown) => setError(failure as Error))
      .finally(() => setBusy(false));
  }
  return { busy, error, run, clear };
}
