/** What `gridlark shell` and the broker tell each other of a job that serves a terminal. */
import { z } from 'zod';

export const terminalRequest = z
  .strictObject({
    keyDigest: z
      .string()
      .regex(/^[\da-f]{64}$/, 'must be a SHA-256 digest, in hex')
      .describe('The SHA-256 digest of the key that the client will attach with.'),
  })
  .describe(
    'Makes the job a shell, as "gridlark shell" does: its command begins when a client attaches. For the owner.',
  );

export const terminalAccess = z.object({
  site: z.string(),
  inHome: z
    .boolean()
    .describe("Whether it starts in the account's home, as the site does not see its directory."),
  ssh: z.string().optional().describe("Where to run the script; by default, the broker's machine."),
  sshConfig: z.string().optional(),
  script: z.string().describe('For sh. It joins its standard input and output to the job.'),
});

export type TerminalRequest = z.infer<typeof terminalRequest>;
export type TerminalAccess = z.infer<typeof terminalAccess>;
