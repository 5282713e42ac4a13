import { useSyncExternalStore } from 'react';

function subscribe(listener: () => void): () => void {
  addEventListener('hashchange', listener);
  return () => removeEventListener('hashchange', listener);
}

/** Routes are in the fragment, as in `#/jobs?state=queued`, so the broker serves one page under any prefix. */
export function useRoute(): { path: string; parameters: URLSearchParams } {
  const hash = useSyncExternalStore(subscribe, () => location.hash);
  const [, path = '', search] = /^#?\/?([^?]*)(.*)$/.exec(hash) ?? [];
  return { path, parameters: new URLSearchParams(search) };
}

export const jobHref = (id: string) => `#/jobs/${id}`;
