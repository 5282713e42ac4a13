import { useSyncExternalStore } from 'react';
import type { Overview } from '../../api/dashboard.ts';

interface Status {
  readonly phase: 'connecting' | 'live' | 'away' | 'signed-out';
  /** The latest, which stays while the broker is away. */
  readonly overview?: Overview;
  /** Why the page is signed out. */
  readonly why?: string;
}

let status: Status = { phase: 'connecting' };
const listeners = new Set<() => void>();

export const getStatus = () => status;

export function setStatus(next: Status): void {
  status = next;
  for (const listener of [...listeners]) listener();
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function nextStatus(): Promise<void> {
  return new Promise((resolve) => {
    const stop = subscribe(() => {
      stop();
      resolve();
    });
  });
}

export function useStatus(): Status {
  return useSyncExternalStore(subscribe, getStatus);
}

/** For the views, which are shown only once there is one. */
export function useOverview(): Overview {
  return useStatus().overview!;
}
