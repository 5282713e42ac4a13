/** The patterns of `--output`, `--error` and `--input`. */

/** What only the site may know: the job's id there, its host, and the account's name. */
export type SiteLetter = 'j' | 'N' | 'u';

/** A number in it is padded with zeros to `width`. */
export interface Gap {
  readonly letter: SiteLetter;
  readonly width: number;
}

export type FileName = readonly (string | Gap)[];

/** What Slurm puts for `%a` outside an array. */
const NO_TASK = 4_294_967_294;
const WIDEST = 10;

/** Fills in what is known before the job is at a site. */
export function fileNameOf(
  pattern: string,
  { name, arrayId, task }: { name: string; arrayId: number; task: number | null },
): FileName {
  // A backslash turns off every replacement.
  if (pattern.includes('\\')) return [pattern.replace(/\\(\\?)/g, '$1')];
  return pattern.split(/(%%|%\d*[AabJjNnstux])/).map((piece, index) => {
    if (index % 2 === 0) return piece;
    const letter = piece.at(-1)!;
    const width = Math.min(Number(piece.slice(1, -1)), WIDEST);
    if (letter === 'N' || letter === 'u') return { letter, width: 0 };
    if (/j/i.test(letter) || (letter === 'A' && task === null)) return { letter: 'j', width };
    const number = { A: arrayId, a: task ?? NO_TASK, b: (task ?? NO_TASK) % 10, n: 0, t: 0 }[
      letter
    ];
    return number?.toString().padStart(width, '0') ?? { x: name, s: 'batch' }[letter] ?? '%';
  });
}

export function filledIn(name: FileName, known: Readonly<Record<SiteLetter, string>>): string {
  return name
    .map((part) => (typeof part === 'string' ? part : known[part.letter].padStart(part.width, '0')))
    .join('');
}
