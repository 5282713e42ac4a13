/** The experience in the store of the user's broker. */
import { existsSync } from 'node:fs';
import { defaultHome } from '../../api/home.ts';
import { databasePathIn, Home } from '../../broker/home/home.ts';
import { Store } from '../../broker/store/store.ts';
import type { PolicyExperience } from '../../formats/experience-file.ts';
import { at, GridlarkError } from '../../model/errors.ts';

/** Reads a policy's experience. It takes no lock, so it works beside a running broker. */
export function readStored(policy: string): PolicyExperience {
  const path = databasePathIn(defaultHome());
  const state = existsSync(path)
    ? withStore(path, (store) => store.policyState(policy))
    : undefined;
  if (state !== undefined) return { policy, state };
  throw new GridlarkError(
    'not-found',
    `${defaultHome()} holds no experience of ${policy}; run "gridlark serve --policy ${policy}", or import some`,
  );
}

/** Replaces a policy's experience. It holds the home, because a running broker would save its own over this. */
export function writeStored({ policy, state }: PolicyExperience): void {
  const home = at('cannot import', () => new Home(defaultHome()));
  try {
    withStore(home.databasePath, (store) => store.savePolicyState(policy, state));
  } finally {
    home.release();
  }
}

function withStore<T>(path: string, use: (store: Store) => T): T {
  const store = new Store(path);
  try {
    return use(store);
  } finally {
    store.close();
  }
}
