/** What two commands of one program are compared by: which flags they have, and how large their numbers are. */

/** A flag, the name in an assignment, or any other word. */
const TOKEN = /(?<![\w./+-])-[A-Za-z](?=\d)|[\w./+-]+(?:[:,]\d+)*=?/g;
const NUMBER = /^[+-]?\.?\d+(?:[.:,-]\d+)*(?:e[+-]?\d+)?(?<unit>[smhdkKMG]?)$/;
const PART_OF_NUMBER = /\d*\.?\d+(?:e[+-]?\d+)?/g;
const FLAG = /^(--?[A-Za-z][\w.-]*)(?:=(.*))?$/s;
const ASSIGNMENT = /^[A-Za-z_][\w.]*=/;
/** The value after such a name says nothing of how much work there is. A rate of samples or frames does. */
const NO_AMOUNT =
  /seed(?!s)|random.state|(?<![a-z])(lr|wd|(?<!(sample|sampling|frame|bit).)rate|decay|momentum|dropout|alpha|beta|gamma|temperature)\d?=?$/i;
const MOST_NUMBERS = 16;
export const LONGEST_WORD = 10_000;

export interface Outline {
  /** For each word, its flags and names, and a mark for each number. Values are left out. */
  readonly shape: readonly string[];
  /** In order and without sign, to two digits. */
  readonly numbers: readonly number[];
}

/** The plain words, and then the options in order of name. `--name=value` becomes two words. */
export function inStandardOrder(words: readonly string[]): string[] {
  const plain: string[] = [];
  const options: { name: string; value: string[] }[] = [];
  let awaitsValue = false;
  for (const word of words) {
    const [, flag, value] = FLAG.exec(word) ?? [];
    if (flag) options.push({ name: flag, value: value === undefined ? [] : [value] });
    else if (awaitsValue) options.at(-1)!.value.push(word);
    else if (ASSIGNMENT.test(word)) options.push({ name: word, value: [] });
    else plain.push(word);
    awaitsValue = flag !== undefined && value === undefined;
  }
  options.sort((a, b) => Number(a.name > b.name) - Number(a.name < b.name));
  return [...plain, ...options.flatMap(({ name, value }) => [name, ...value])];
}

export function outlineOf(words: readonly string[]): Outline {
  const numbers: number[] = [];
  let before = '';
  const markOf = (token: string) => {
    const isAmount = !(isName(before) && NO_AMOUNT.test(before));
    before = token;
    const unit = NUMBER.exec(token)?.groups?.unit;
    if (unit === undefined) return isName(token) ? token : '';
    if (!isAmount) return '';
    if (numbers.length < MOST_NUMBERS) numbers.push(sizeOf(token));
    return `#${unit}`;
  };
  const shape = words.map((word) =>
    (word.slice(0, LONGEST_WORD).match(TOKEN) ?? []).map(markOf).join(''),
  );
  return { shape, numbers };
}

export function isNumber(word: string): boolean {
  return NUMBER.test(word);
}

function isName(token: string): boolean {
  return token.startsWith('-') || token.endsWith('=');
}

/** A range or a list is as large as its largest part. */
function sizeOf(token: string): number {
  const largest = Math.max(...token.match(PART_OF_NUMBER)!.map(Number));
  return Number(Math.min(largest, Number.MAX_SAFE_INTEGER).toPrecision(2));
}
