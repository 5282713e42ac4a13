/** The keys of a grid file that say how a remote site is reached. */
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { z } from 'zod';
import { isLoopback } from '../model/address.ts';
import { SITE_KINDS, type Reach, type SiteKind } from '../model/grid.ts';
import { parseDuration, parseSize } from '../model/units.ts';
import { BATCH_PACE } from '../model/reports.ts';
import { kindName, kindOf } from '../sites/kinds.ts';
import { count, fields, positive, word, words } from './yaml.ts';

const absolutePath = word.startsWith('/', 'must be an absolute path');

const share = z.preprocess(
  (value) => (typeof value === 'string' ? { here: value, there: value } : value),
  fields({ here: absolutePath, there: absolutePath }),
);

const url = word
  .refine((text) => /^https?:\/\//.test(text) && URL.canParse(text), {
    error: 'write it like https://grid.example.org',
    abort: true,
  })
  .refine(
    (text) => text.startsWith('https:') || isLoopback(new URL(text).hostname),
    'must be https, because the token and your files would cross the network unprotected',
  );

const FEW_QUERIES = `must be at least ${BATCH_PACE.idleQueries}; to ask less often still, raise reportEvery`;

const ONE_CLUSTER =
  'would send jobs to another cluster, where they could not be followed; reach that cluster with ssh, or with SLURM_CONF in env';

/** The flags of `sbatch` with which a job could not be followed. Short flags may be joined, as in `-vM`. */
const UNFOLLOWABLE: readonly (readonly [RegExp, string])[] = [
  [/^(--clusters?(=|$)|-[HOQsvW]*M)/, ONE_CLUSTER],
  [
    /^(--(wait|test-only|wrap|array)(=|$)|-[HOQsv]*[Wa])/,
    'would not submit the one job that is asked for; leave it out',
  ],
];

const reach = z.object({
  ssh: word
    .regex(
      /^[^\s-]\S*$/,
      'write one destination, such as me@login.example.org, and put options in sshConfig',
    )
    .optional(),
  sshConfig: word.optional(),
  env: z
    .record(z.string().regex(/^[A-Za-z_]\w*$/), z.string(), {
      error: ({ code }) =>
        code === 'invalid_key' ? 'this cannot be the name of a variable' : undefined,
    })
    .optional(),
  workdir: word.optional(),
  setup: word.optional(),
  maxLog: positive(parseSize).optional(),
  shares: z
    .preprocess((value) => (typeof value === 'string' ? [value] : value), z.array(share))
    .optional(),
  account: word.optional(),
  qos: word.optional(),
  flags: words.optional(),
  history: word.optional(),
  url: url.optional(),
  tokenFile: word.optional(),
  caFile: word.optional(),
  grace: positive(parseDuration).optional(),
  reportEvery: positive(parseDuration).optional(),
  queriesPerMinute: count.refine((most) => most >= BATCH_PACE.idleQueries, FEW_QUERIES).optional(),
});

export const REACH_FIELDS = reach.shape;

type Stated = z.infer<typeof reach>;

/** Rejects a key that the site's kind does not use, which most likely means that the kind is wrong. */
export function checkReach(site: Stated & { kind?: SiteKind }, context: z.RefinementCtx): void {
  for (const key of reach.keyof().options) {
    if (site[key] === undefined || kindOf(site).keys.includes(key)) continue;
    const kinds = SITE_KINDS.filter((kind) => kindOf({ kind }).keys.includes(key));
    const message = `a site of kind ${kindName(site)} has no use for this; it is for kind ${kinds.join(' or ')}`;
    context.addIssue({ code: 'custom', path: [key], message });
  }
  if (site.kind !== 'slurm') return;
  for (const flag of site.flags ?? []) {
    const [, why] = UNFOLLOWABLE.find(([pattern]) => pattern.test(flag)) ?? [];
    if (why) context.addIssue({ code: 'custom', path: ['flags'], message: `${flag} ${why}` });
  }
  for (const name of ['SLURM_CLUSTERS', 'SBATCH_CLUSTERS'])
    if (site.env?.[name])
      context.addIssue({ code: 'custom', path: ['env', name], message: `this ${ONE_CLUSTER}` });
}

export function pathFrom(directory: string, path: string): string {
  return path.startsWith('~/') ? join(homedir(), path.slice(2)) : resolve(directory, path);
}

/** @param directory the grid file's, from which paths on this machine count. */
export function reachOf(stated: Stated, directory: string): Reach | undefined {
  if (Object.values<unknown>(stated).every((value) => value === undefined)) return undefined;
  const { sshConfig, history, tokenFile, caFile, grace, reportEvery, maxLog, ...rest } = stated;
  const onThisMachine = (path: string | undefined) => path && pathFrom(directory, path);
  return {
    ...rest,
    directory: resolve(directory),
    sshConfig: onThisMachine(sshConfig),
    history: onThisMachine(history),
    tokenFile: onThisMachine(tokenFile),
    caFile: onThisMachine(caFile),
    maxLogBytes: maxLog,
    graceMs: grace,
    reportEveryMs: reportEvery,
  };
}
