/** YAML as a document, within limits that keep a small file from taking long or much memory. */
import {
  Composer,
  isAlias,
  isCollection,
  isNode,
  isPair,
  Lexer,
  LineCounter,
  Parser,
  type CST,
  type Document,
} from 'yaml';
import { badInput } from '../model/errors.ts';
import { formatSize } from '../model/units.ts';
import { plural } from '../model/words.ts';

const MAX_LENGTH = 16 * 2 ** 20;
const MAX_DEPTH = 50;
const MAX_ALIASES = 10_000;
const MAX_ALIASED_VALUES = 1_000_000;

type LineAt = (offset: number) => string;

export function readDocument(text: string): { document: Document; lineAt: LineAt } {
  if (text.length > MAX_LENGTH)
    throw badInput(`a YAML or JSON file may be at most ${formatSize(MAX_LENGTH)}; split it`);
  const lines = new LineCounter();
  lines.addNewLine(0);
  const lineAt: LineAt = (offset) => `line ${lines.linePos(offset).line}`;
  const composer = new Composer({
    schema: 'failsafe',
    customTags: ['null'],
    merge: true,
    logLevel: 'error',
  });
  const tokens = shallowTokens(text, new Parser(lines.addNewLine), lineAt);
  const [document, another] = composer.compose(tokens, true, text.length);

  const [error] = document!.errors;
  if (error) {
    const index = text.indexOf('\u00a0');
    const hint = index < 0 ? '' : `; the no-break space in ${lineAt(index)} may be the cause`;
    throw badInput(`${lineAt(error.pos[0])}: this is not valid YAML: ${error.message}${hint}`);
  }
  if (another)
    throw badInput(`${lineAt(another.range[0])}: a second YAML document begins here; keep to one`);
  limitAliases(document!, lineAt);
  return { document: document!, lineAt };
}

/** Stops at the first place that is too deep, before the rest is read. */
function* shallowTokens(text: string, parser: Parser, lineAt: LineAt): Generator<CST.Token> {
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    // The stack also holds the document, and the scalar that is being read.
    if (parser.stack.length > MAX_DEPTH + 2)
      throw badInput(`${lineAt(parser.offset)}: YAML may be nested at most ${MAX_DEPTH} deep`);
  }
  yield* parser.end();
}

/** The library's own limit counts uses, and would refuse 101 jobs that share their settings. */
function limitAliases(document: Document, lineAt: LineAt): void {
  const sizes = new Map<string, number>();
  let [aliases, aliased] = [0, 0];
  const sizeOf = (node: unknown): number => {
    if (isPair(node)) return sizeOf(node.key) + sizeOf(node.value);
    if (isAlias(node)) {
      const size = sizes.get(node.source) ?? 0;
      if (++aliases <= MAX_ALIASES && (aliased += size) <= MAX_ALIASED_VALUES) return size;
      throw badInput(
        `${lineAt(node.range![0])}: YAML may have at most ${MAX_ALIASES.toLocaleString('en-US')} aliases, which stand for at most ${plural(MAX_ALIASED_VALUES, 'value')} in all`,
      );
    }
    if (!isNode(node)) return 0;
    // An alias inside its own anchor would never end.
    if (node.anchor) sizes.set(node.anchor, Infinity);
    const items: readonly unknown[] = isCollection(node) ? node.items : [];
    const size = items.reduce((sum: number, item) => sum + sizeOf(item), 1);
    if (node.anchor) sizes.set(node.anchor, size);
    return size;
  };
  sizeOf(document.contents);
}
