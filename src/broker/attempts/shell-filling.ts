/**
 * Fills a sweep's values into shell text, so that each stays text. A value that a shell could misread goes into a
 * variable, which is set first. So a mistake about the quoting around it can give a wrong word, but never runs it.
 */
import { badInput } from '../../model/errors.ts';
import { filled, PLACEHOLDER, valueNamed, type TaskValues } from '../../model/sweep.ts';
import { quote } from '../../sites/shell/shell-text.ts';
import { takesShellText } from './takes-shell-text.ts';

/** Means the same to a shell wherever it stands. */
const PLAIN = /^[\w.:+/%@-]+$/;
const PLACEHOLDER_HERE = new RegExp(PLACEHOLDER.source, 'y');
const HERE_DOCUMENT = /<<(-?)[ \t]*((?:'[^']*'|"[^"]*"|\\.|[^\s;&|<>()'"\\])+)/y;
/** Where bash may read a word as a number. It then runs any command in a subscript, as in `a[$(date)]`. */
const ARITHMETIC = /\(\(|\s-(eq|ne|lt|le|gt|ge)\s|\b(let|declare|typeset)\s|\$\{\w+[[:]/;
const COMMAND_IN_SUBSCRIPT = /\[.*(\$\(|`)/s;
const COMMAND_START = /[;&|(`\n]|\b(?:then|else|do)\s/;
const VARIABLE = /\$(\w+|\{[^}]*\}|[@*#?$!-])/y;
/** In text for an inner shell, it stands for what the outer one expands. No command can hold it. */
const EXPANSION = '\0';

/** What the shell is reading: commands, a string in one of three kinds of quotes, a sum, or a here-document. */
type Context = 'commands' | '`' | '"' | "'" | "$'" | '((' | 'document';

interface HereDocument {
  readonly lastLine: string;
  readonly dropsTabs: boolean;
  /** Whether nothing in it is expanded. */
  readonly isQuoted: boolean;
}

/** Whether there are values that cannot be filled into this text. */
export function mayRefuseValues(text: string): boolean {
  return text.includes('<<') || ARITHMETIC.test(text);
}

/** @param variables are those of any text around this one. A trap runs in the same shell, so a name must keep its value. */
export function filledShellText(
  text: string,
  values: TaskValues,
  variables = new Map<string, string>(),
): string {
  const body = new Filler(text, values, variables).fill('commands');
  return [...[...variables].map(([value, name]) => `${name}=${quote(value)};`), body].join(' ');
}

class Filler {
  private at = 0;
  private readonly documents: HereDocument[] = [];

  /** @param variables gains a name for each value that needs one. */
  constructor(
    private readonly text: string,
    private readonly values: TaskValues,
    private readonly variables: Map<string, string>,
  ) {}

  /** Reads up to and including `end`, or else to the end of the text. */
  fill(context: Context, end?: string): string {
    let result = '';
    while (this.at < this.text.length) {
      if (end && this.comes(end)) return result + this.take(end.length);
      result +=
        this.textForInnerShell(context) ??
        this.placeholder(context) ??
        this.special(context) ??
        this.take(1);
    }
    return result;
  }

  /** Reads the word after `bash -c` or the like. It is filled for the shell that runs it, and quoted again. */
  private textForInnerShell(context: Context): string | undefined {
    const { text, at } = this;
    if (context !== 'commands' || !/^[ \t][^\s;&|<>()]$/.test(text.slice(at - 1, at + 1)))
      return undefined;
    const command = text.slice(0, at).replaceAll('\\\n', ' ').split(COMMAND_START).at(-1)!;
    if (this.comes('\\\n') || !takesShellText(command.trim().split(/\s+/))) return undefined;
    const expansions: string[] = [];
    const inner = this.unquotedWord(expansions);
    if (filled(inner, this.values) === inner) {
      this.at = at;
      return undefined;
    }
    const word = quote(filledShellText(inner, this.values, this.variables));
    return word.replaceAll(EXPANSION, () => expansions.shift()!);
  }

  /** Reads a word as the program will get it. `expansions` gains each part that only a shell can tell, as it is written inside single quotes. */
  private unquotedWord(expansions: string[]): string {
    let [word, mark] = ['', ''];
    while (this.at < this.text.length && (mark || !/[\s;&|<>()]/.test(this.text[this.at]!))) {
      const expansion = mark === "'" ? undefined : this.expansion();
      if (expansion !== undefined) {
        expansions.push(`'"${expansion}"'`);
        word += EXPANSION;
        continue;
      }
      const character = this.take(1);
      if (character === EXPANSION) expansions.push(character);
      const isEscape =
        character === '\\' && mark !== "'" && (!mark || /[$`"\\\n]/.test(this.text[this.at] ?? ''));
      if (isEscape) word += this.take(1).replace('\n', '');
      else if (character === mark) mark = '';
      else if (!mark && /['"]/.test(character)) mark = character;
      else word += character;
    }
    return word;
  }

  private expansion(): string | undefined {
    if (this.comes(EXPANSION)) return this.take(1);
    if (this.comes('$(') || this.comes('`')) return this.special('"');
    const [variable] = this.match(VARIABLE) ?? [];
    return variable && this.take(variable.length);
  }

  private placeholder(context: Context): string | undefined {
    const [whole = '', name = ''] = this.match(PLACEHOLDER_HERE) ?? [];
    const value = whole ? valueNamed(name, this.values) : undefined;
    if (value === undefined) return undefined;
    this.at += whole.length;
    if (context === '((' && !/^-?\d+$/.test(value))
      throw badInput(`{${name}} is part of a sum, and its value is not a whole number`);
    if (COMMAND_IN_SUBSCRIPT.test(value) && ARITHMETIC.test(this.text))
      throw badInput(`the shell could take {${name}} for a number, and run a part of its value`);
    // After `$x`, a plain value would lengthen the variable's name.
    if (PLAIN.test(value) && !/\$\w+$/.test(this.text.slice(0, this.at - whole.length)))
      return value;
    if (!this.variables.has(value))
      this.variables.set(value, `gridlark_${this.variables.size + 1}`);
    const use = `\${${this.variables.get(value)!}}`;
    if (context === '"' || context === 'document') return use;
    return context.endsWith("'") ? `'"${use}"${context}` : `"${use}"`;
  }

  /** Reads whatever changes the meaning of the text after it. */
  private special(context: Context): string | undefined {
    if (context === "'") return undefined;
    if (this.comes('\\')) return this.take(2);
    if (context === "$'") return undefined;
    if (this.comes('$((')) return this.take(3) + this.fill('((', '))');
    if (this.comes('$(')) return this.take(2) + this.fill('commands', ')');
    if (this.comes('`')) return this.take(1) + this.fill('`', '`');
    if (context === '"' || context === 'document') return undefined;
    if (this.comes('(')) return this.take(1) + this.fill(context, ')');
    if (context === '((') return undefined;
    for (const opening of ['"', "'", "$'"] as const)
      if (this.comes(opening))
        return this.take(opening.length) + this.fill(opening, opening.at(-1));
    if (this.comes('#') && /^$|[\s;&|(]/.test(this.text[this.at - 1] ?? ''))
      return this.restOfLine();
    if (this.comes('<<<')) return this.take(3);
    if (this.comes('\n'))
      return (
        this.take(1) +
        this.documents
          .splice(0)
          .map((each) => this.document(each))
          .join('')
      );
    const [whole, dash, word] = this.match(HERE_DOCUMENT) ?? [];
    if (!whole || !word) return undefined;
    const lastLine = word.replace(/['"\\]/g, '');
    this.documents.push({ lastLine, dropsTabs: dash === '-', isQuoted: lastLine !== word });
    return this.take(whole.length);
  }

  private document({ lastLine, dropsTabs, isQuoted }: HereDocument): string {
    const isLast = (line: string) => (dropsTabs ? line.replace(/^\t+/, '') : line) === lastLine;
    let result = '';
    while (this.at < this.text.length) {
      const line = this.restOfLine();
      if (isLast(line)) return result + line + this.take(1);
      const done = isQuoted
        ? filled(line, this.values)
        : new Filler(line, this.values, this.variables).fill('document');
      if (done.split('\n').some(isLast))
        throw badInput(`a value would end the here-document ${lastLine}; give that another name`);
      result += done + this.take(1);
    }
    return result;
  }

  private restOfLine(): string {
    const end = this.text.indexOf('\n', this.at);
    return this.take((end < 0 ? this.text.length : end) - this.at);
  }

  private comes(text: string): boolean {
    return this.text.startsWith(text, this.at);
  }

  private match(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.at;
    return pattern.exec(this.text);
  }

  private take(length: number): string {
    return this.text.slice(this.at, (this.at += length));
  }
}
