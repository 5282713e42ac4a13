/**
 * Patterns for paths, as in a shell: `*`, `?`, `[...]`, `{a,b}`, and `**` for any depth. A backslash is an ordinary character.
 * A partner chooses them too, so none becomes a regular expression, whose time has no useful bound.
 */
import { choicesOf } from './braces.ts';
import { tidyPath } from './staging.ts';

const WILDCARD = String.raw`[*?]|\[(?:[!^]|(?![!^]))[^/][^\]/]*\]`;
const ANY_WILDCARD = new RegExp(WILDCARD, 'u');
const TOKEN = new RegExp(`${WILDCARD}|.`, 'gsu');
const ESCAPED = /\[([*?[{,}])\]/g;
/** Keeps one short entry of an archive from making thousands of directories. */
const MOST_DEPTH = 64;

/** A file or a directory. If nothing has the name `path`, it stands for whatever `pattern` matches. */
export interface DeclaredPath {
  readonly path: string;
  readonly pattern?: string;
}

export const hasWildcard = (text: string) => ANY_WILDCARD.test(text);

/** A pattern for each choice that its braces give, or nothing if there are too many. */
export function expanded(pattern: string): string[] | undefined {
  if (!pattern.includes('{')) return [pattern];
  const choices = choicesOf(pattern.match(TOKEN) ?? []);
  return choices?.map((choice) => (choice === pattern ? choice : tidyPath(choice)));
}

export const hasChoice = (pattern: string) => expanded(pattern)?.[0] !== pattern;

/** The pattern that matches only this text. */
export const escaped = (text: string) => text.replace(/[*?[{,}]/g, '[$&]');

/** The same pattern, with no open bracket that the text after it could close. */
export const selfContained = (pattern: string) =>
  pattern.replace(TOKEN, (token) => (token === '[' ? escaped(token) : token));

export class PathPattern {
  /** The deepest directory that holds all matches, and is known without a search. */
  readonly base: string;
  /** How far below `base` a match may lie. */
  readonly depth: number;
  /** A search with `**` does not go through links, which could lead it anywhere. */
  readonly followsLinks: boolean;
  private readonly choices: readonly PlainPattern[];

  constructor(pattern: string) {
    this.choices = (expanded(pattern) ?? [pattern]).map((choice) => new PlainPattern(choice));
    const bases = this.choices.map(({ base }) => (base === '.' ? [] : withParents(base)));
    const shared = bases[0]!.filter((path, level) => bases.every((each) => each[level] === path));
    this.base = shared.at(-1) ?? '.';
    const depths = this.choices.map(({ depth }, index) => depth + bases[index]!.length);
    this.depth = Math.max(...depths) - shared.length;
    this.followsLinks = this.choices.every(({ followsLinks }) => followsLinks);
  }

  matches(path: string): boolean {
    return this.choices.some((choice) => choice.matches(path));
  }

  /** Whether something in this directory could match. */
  mayMatchWithin(path: string): boolean {
    return this.choices.some((choice) => choice.mayMatchWithin(path));
  }

  /** Whether the path matches, or lies within a directory that does. */
  covers(path: string): boolean {
    return withParents(path).some((each) => this.matches(each));
  }
}

/** A pattern with no choice in braces. */
class PlainPattern {
  readonly base: string;
  readonly depth: number;
  readonly followsLinks: boolean;
  private readonly segments: readonly (readonly string[] | '**')[];

  constructor(pattern: string) {
    const texts = pattern.split('/');
    if (texts.at(-1) === '**') texts.push('*');
    this.segments = texts.map((text) => (text === '**' ? text : (text.match(TOKEN) ?? [])));
    const isName = (text: string) =>
      !/^\.{0,2}$/.test(text) && !hasWildcard(text.replace(ESCAPED, '_'));
    const fixed = texts.findIndex((text, index) => index === texts.length - 1 || !isName(text));
    this.base = texts.slice(0, fixed).join('/').replace(ESCAPED, '$1') || '.';
    this.followsLinks = !texts.includes('**');
    this.depth = this.followsLinks ? texts.length - fixed : MOST_DEPTH;
  }

  matches(path: string): boolean {
    return this.positionsAfter(path).has(this.segments.length);
  }

  mayMatchWithin(path: string): boolean {
    return [...this.positionsAfter(path)].some((position) => position < this.segments.length);
  }

  /** The segments that could come next, once the path has been read. */
  private positionsAfter(path: string): Set<number> {
    const names = path.split('/');
    let positions = new Set(path === '.' || names.length > MOST_DEPTH ? [] : [0]);
    for (const name of names) {
      const next = new Set<number>();
      // A set's loop also visits what is added on the way.
      for (const position of positions) {
        const segment = this.segments[position];
        if (segment === '**') {
          positions.add(position + 1);
          if (!name.startsWith('.')) next.add(position);
        } else if (segment && nameMatches(segment, name)) next.add(position + 1);
      }
      positions = next;
    }
    return positions;
  }
}

/** A test of whether a path is the declared one, or lies within it. */
export function within({ path, pattern }: DeclaredPath): (inner: string) => boolean {
  const compiled = pattern === undefined ? undefined : new PathPattern(pattern);
  return (inner) =>
    path === '.' || `${inner}/`.startsWith(`${path}/`) || compiled?.covers(inner) === true;
}

/** Each directory that leads to the path, and then the path. */
export function withParents(path: string): string[] {
  return path.split('/').map((_, index, names) => names.slice(0, index + 1).join('/'));
}

function nameMatches(tokens: readonly string[], name: string): boolean {
  if (name.startsWith('.') && tokens[0] !== '.') return false;
  const characters = Array.from(name);
  let [next, at] = [0, 0];
  // Only the latest star ever needs to take more.
  let star: { next: number; at: number } | undefined;
  while (at < characters.length) {
    const token = tokens[next];
    if (token === '*') star = { next: ++next, at };
    else if (token !== undefined && accepts(token, characters[at]!))
      [next, at] = [next + 1, at + 1];
    else if (star) [next, at] = [star.next, ++star.at];
    else return false;
  }
  return tokens.slice(next).every((token) => token === '*');
}

function accepts(token: string, character: string): boolean {
  const [, negation, members] = /^\[([!^]?)(.+)\]$/su.exec(token) ?? [];
  if (members === undefined) return token === '?' || token === character;
  const code = (text: string) => text.codePointAt(0)!;
  const isMember = [...members.matchAll(/(.)(?:-(.))?/gsu)].some(
    ([, low = '', high = low]) => code(low) <= code(character) && code(character) <= code(high),
  );
  return isMember === !negation;
}
