import { badInput } from '../model/errors.ts';

/** `1,500` and `1.500` are each a fraction in some countries and a whole number in others. */
const AMBIGUOUS = /^-?[1-9]\d{0,2}[.,]\d{3}$/;

/** Thousands that cannot be taken for a fraction: `1,234.5`, `1.234,5`, `1.234.567`, `14 400`. */
const GROUPED = /^(-?[1-9]\d{0,2}([\s'’.,])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?$/;

/**
 * Rewrites a table's numbers with a decimal point and no grouping. An ambiguous number is read as the
 * table's other numbers are written, and refused if they do not say.
 *
 * @param pointIsUsual whether to trust a point without evidence, as in a file that commas separate.
 */
export function numberNormaliser(
  numbers: () => Iterable<string>,
  pointIsUsual: boolean,
): (text: string) => string {
  let marks: Set<string> | undefined;
  return (text) => {
    const grouped = GROUPED.exec(text);
    if (grouped && !AMBIGUOUS.test(text))
      return grouped[1]!.replaceAll(grouped[2]!, '') + (grouped[3] ? `.${grouped[3]}` : '');
    const mark = text.includes(',') ? ',' : '.';
    if (mark === '.' && pointIsUsual) return text;
    if (!AMBIGUOUS.test(text)) return text.replace(/^(-?\d+),(\d+[^,.]*)$/, '$1.$2');
    marks ??= decimalMarks(numbers());
    const [fraction, whole] = [text.replace(mark, '.'), text.replace(mark, '')];
    if (marks.size === 1) return marks.has(mark) ? fraction : whole;
    throw badInput(
      `"${text}" could be ${whole} or a fraction; write it as ${whole} or ${fraction}0`,
    );
  };
}

function decimalMarks(numbers: Iterable<string>): Set<string> {
  const marks = new Set<string>();
  for (const text of numbers) {
    const mark = /^-?(?:\d+|\d{1,3}(?:[\s.,]\d{3})+)([.,])\d+$/.exec(text)?.[1];
    const isOnlyOne = mark && text.indexOf(mark) === text.lastIndexOf(mark);
    if (isOnlyOne && !AMBIGUOUS.test(text)) marks.add(mark);
  }
  return marks;
}
