const SHELL = /(^|\/)(ba|da|k|z)?sh$/;
/** Each gives the word after `-c` to a shell. */
const SHELL_CALLER = /(^|\/)(flock|su|runuser|script)$/;

/** Whether a shell runs the word that follows these, as after `sh -c` or `srun bash -o pipefail -ec`. */
export function takesShellText(words: readonly string[]): boolean {
  const last = words.at(-1) ?? '';
  if (words.length === 1 && last === 'trap') return true;
  if (/^(-c|--command)$/.test(last) && SHELL_CALLER.test(words[0]!)) {
    // In `flock lock python -c`, the option is Python's.
    if (words.filter((word) => !/^(-|\d+$)/.test(word)).length <= 2) return true;
  }
  let takesText = false;
  for (let at = words.length - 1; at >= 0; at--) {
    const word = words[at]!;
    if (SHELL.test(word)) return takesText;
    takesText ||= /^-[a-zA-Z]*c[a-zA-Z]*$/.test(word);
    const isOption = /^[-+]/.test(word) || /^[-+][a-z]*o$/i.test(words[at - 1] ?? '');
    if (!isOption) return false;
  }
  return false;
}
