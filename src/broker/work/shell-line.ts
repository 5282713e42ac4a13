/** A line is read only as far as is needed to tell which program it runs. */
const TOKEN =
  /[ \t]+|#[^\n]*|(?<redirection>\d?(?:>>|[<>]&?)(?![<(]))|(?<word>(?:'[^']*'|"[^"`\\]*"|\\.|[^\s'"`\\;&|<>()])+)/y;
const QUOTING = /'([^']*)'|"([^"]*)"|\\(.)/g;
const LONGEST_LINE = 10_000;

/**
 * The words of a line that is one simple command, less its quoting and redirections. Variables are
 * left as they are. For any other line, nothing.
 */
export function simpleCommand(text: string): string[] | undefined {
  const line = text.trim();
  if (line.length > LONGEST_LINE || line.includes('$(')) return undefined;
  const words = [];
  let isTarget = false;
  for (TOKEN.lastIndex = 0; TOKEN.lastIndex < line.length;) {
    const token = TOKEN.exec(line)?.groups;
    if (!token) return undefined;
    if (token.redirection) isTarget = true;
    if (token.word === undefined) continue;
    if (!isTarget) words.push(token.word.replace(QUOTING, '$1$2$3'));
    isTarget = false;
  }
  return words;
}
