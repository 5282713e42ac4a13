#!/usr/bin/env node
/** `gridlark-cancel ID...`. Snakemake runs its cancel command with no shell, and allows it two seconds. */
process.argv.splice(2, 0, 'cancel', '--no-wait');
await import('../main.ts');

export {};
