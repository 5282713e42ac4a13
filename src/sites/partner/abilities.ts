/** What a job asks for that a partner of an earlier release would not honour. */
import type { Ability } from '../../api/partner.ts';
import type { Launch } from '../site.ts';

/** For each ability, the user's words for it if the job needs it. */
const NEEDED: Record<Ability, (launch: Launch) => string | undefined> = {
  warning: ({ warning }) => warning && 'a signal before the limit',
  grace: ({ askedGraceMs }) => (askedGraceMs === undefined ? undefined : 'a grace before KILL'),
  variables: (launch) => (setsPathOrHome(launch) ? "a job's own PATH or HOME" : undefined),
  outputPatterns: ({ files }) =>
    files?.outputPatterns?.[0] && `the pattern in the output ${files.outputPatterns[0].path}`,
};

/** An earlier release passes on every variable to its own remote sites, but for these. */
export function setsPathOrHome({ ownVariables = [] }: Launch): boolean {
  return ownVariables.some((name) => name === 'PATH' || name === 'HOME');
}

/** Why a partner that reports these abilities cannot run the job, if it cannot. */
export function whyTooOld(launch: Launch, abilities: readonly string[]): string | undefined {
  const lacking = Object.entries(NEEDED).flatMap(([ability, needed]) =>
    abilities.includes(ability) ? [] : (needed(launch) ?? []),
  );
  if (lacking.length === 0) return undefined;
  return `the partner runs an earlier release of Gridlark, which does not support ${lacking.join(', or ')}`;
}
