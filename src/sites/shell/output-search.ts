/** Finds what output patterns match at a site. The site only lists names, so patterns mean the same whatever its shell. */
import { PathPattern, withParents, type DeclaredPath } from '../files/patterns.ts';
import { tidyPath } from '../files/staging.ts';
import { quote } from './shell-text.ts';

type Patterns = readonly Required<DeclaredPath>[];

/** Comes before each pattern's names, which all begin with a dot. */
const NEXT = 'next';

/** A script that prints the files and directories that each pattern might match, each followed by a NUL. */
export function listCandidates(patterns: Patterns): string {
  const searches = patterns.map(({ path, pattern }) => {
    const { base, depth, followsLinks } = new PathPattern(pattern);
    const find = `find ${followsLinks ? '-L' : '-H'} ${quote(`./${base}`)} -maxdepth ${depth}`;
    const isCarried = String.raw`\( -type f -o -type d -o -exec test -f {} -o -d {} \; \)`;
    return `printf '${NEXT}\\0'
[ -e ${quote(`./${path}`)} ] || ${find} ${isCarried} -print0 2>/dev/null || :`;
  });
  return searches.join('\n');
}

/**
 * Picks from what that script printed. A match within another is left out, since that comes whole.
 * Names have one character for each byte, in the answer too.
 */
export function matchesAmong(listed: readonly string[], patterns: Patterns): string[] {
  const remaining = patterns.map(({ pattern }) => new PathPattern(pattern));
  const matches = new Set<string>();
  let pattern: PathPattern | undefined;
  for (const name of listed) {
    if (name === NEXT) pattern = remaining.shift();
    else if (pattern?.matches(tidyPath(Buffer.from(name, 'latin1').toString())))
      matches.add(tidyPath(name));
  }
  return [...matches]
    .filter((path) => !withParents(path).some((each) => each !== path && matches.has(each)))
    .map((path) => `./${path}`);
}
