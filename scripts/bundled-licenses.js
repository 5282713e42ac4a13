import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const PACKAGE_ROOT = /^.*\/node_modules\/(?:@[^/]+\/)?[^/]+/;

/** A plugin that writes `licenses.md`, with the licence of each package whose code is in the build. */
export function bundledLicenses() {
  return {
    name: 'bundled-licenses',
    generateBundle(_, bundle) {
      const modules = Object.values(bundle).flatMap((chunk) => chunk.moduleIds ?? []);
      const roots = new Set(modules.flatMap((id) => PACKAGE_ROOT.exec(id) ?? []));
      const source = ['# Licenses', ...[...roots].sort().map(noticeOf)].join('\n\n');
      this.emitFile({ type: 'asset', fileName: 'licenses.md', source });
    },
  };
}

/** A package with no file for its licence has it at the end of its README. */
function noticeOf(root) {
  const read = (file) => readFileSync(join(root, file), 'utf8');
  const { name, version, license } = JSON.parse(read('package.json'));
  const file = readdirSync(root).find((each) => /^licen[cs]e/i.test(each));
  const text = file ? read(file) : read('README.md').split(/^#+ licen[cs]e$/im)[1];
  if (!text) throw new Error(`${name} is bundled, and its licence was not found`);
  return `## ${name} ${version} (${license})\n\n${text.trim()}`;
}
