import { requireUtf8Directory, requireUtf8Variables } from './not-utf8.ts';

/** Where the command was typed, and with what variables and umask. The broker's token stays behind. */
export function submitterContext() {
  requireUtf8Directory();
  requireUtf8Variables('GRIDLARK_TOKEN');
  const environment = { ...process.env } as Record<string, string>;
  delete environment.GRIDLARK_TOKEN;
  // It can be read only by setting it.
  const umask = process.umask(0o077);
  process.umask(umask);
  return { directory: process.cwd(), environment, umask };
}

/** The same for a request. A shell's variables may hold secrets, so they stay on the broker's machine. */
export function requestContext() {
  const { environment, ...place } = submitterContext();
  return { ...place, localEnvironment: environment };
}
