/** What two commands of one program are compared by: which flags they have, and how large their numbers are. */

/** A flag, the name in an assignment, or any other word. */
const TOKEN = /(?<![\w./+-])-[A-Za-z](?=\d)|[\w./+-]+(?:[:,]\d+)*=?/g;
const NUMBER = /^[+-]?\.?\d+(?:[.:,-]\d+)*(?:e[+-]?\d+)?(?<unit>[smhdkKMG]?)$/;
const PART_OF_NUMBER = /\d*\.?\d+(?:e[+-]?\d+)?/g;
/** The number after such a name says nothing of how much work there is. */
const SEED = /seed|random.state/i;
const MOST_NUMBERS = 16;
const LONGEST_WORD = 10_000;

export interface Outline {
  /** For each word, its flags and names, and a mark for each number. Values are left out. */
  readonly shape: readonly string[];
  /** In order and without sign, to two digits. */
  readonly numbers: readonly number[];
}

export function outlineOf(words: readonly string[]): Outline {
  const numbers: number[] = [];
  let before = '';
  const markOf = (token: string) => {
    const isSeed = SEED.test(before) && isName(before);
    before = token;
    const unit = NUMBER.exec(token)?.groups?.unit;
    if (unit === undefined) return isName(token) ? token : '';
    if (!isSeed && numbers.length < MOST_NUMBERS) numbers.push(sizeOf(token));
    return `#${unit}`;
  };
  const shape = words.map((word) =>
    (word.slice(0, LONGEST_WORD).match(TOKEN) ?? []).map(markOf).join(''),
  );
  return { shape, numbers };
}

function isName(token: string): boolean {
  return token.startsWith('-') || token.endsWith('=');
}

/** A range or a list is as large as its largest part. */
function sizeOf(token: string): number {
  const largest = Math.max(...token.match(PART_OF_NUMBER)!.map(Number));
  return Number(Math.min(largest, Number.MAX_SAFE_INTEGER).toPrecision(2));
}
