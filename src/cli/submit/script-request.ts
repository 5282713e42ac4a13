/** The request that a batch script stands for. It is loaded only for one. */
import { basename, resolve } from 'node:path';
import type { QuoteRequest } from '../../api/schemas.ts';
import { parseBatchScript } from '../../formats/sbatch/script.ts';
import { readBytesAs, readFileAs } from '../../formats/text.ts';
import { badInput } from '../../model/errors.ts';
import { MAX_SCRIPT_BYTES } from '../../model/job.ts';
import { formatSize, SECOND_MS } from '../../model/units.ts';
import { argumentsOf, valueOf, type SbatchOptions } from '../../sbatch/options.ts';
import { complain } from '../output/print.ts';

/** @param isArray whether a flag makes it one. */
export function requestOf(
  command: readonly string[],
  bytes: Buffer,
  isArray: boolean,
): QuoteRequest {
  const path = command[0]!;
  const read = (text: string) => {
    if (Buffer.byteLength(text) > MAX_SCRIPT_BYTES)
      throw badInput(`a batch script may be at most ${formatSize(MAX_SCRIPT_BYTES)}`);
    return { ...parseBatchScript(text, process.env, Date.now()), text };
  };
  const { text, options, warnings, limitMs, deadlineMs, directory, ...asked } = readBytesAs(
    path,
    bytes,
    read,
    { exact: true },
  );
  for (const warning of warnings) complain(`${path}: ${warning}`);
  const exportFile = valueOf(options, 'export-file');
  return {
    ...asked,
    name: asked.name ?? basename(path),
    limitSeconds: limitMs && limitMs / SECOND_MS,
    deadline: deadlineMs === undefined ? undefined : new Date(deadlineMs).toISOString(),
    directory: directory && resolve(directory),
    environment:
      exportFile === undefined ? undefined : readFileAs(exportFile, variablesIn, { exact: true }),
    command: [...command],
    script: {
      text,
      options: argumentsOf(withWholePaths(options)),
      submitDirectory: directory && process.cwd(),
      stdout:
        valueOf(options, 'output') ?? defaultOutput(text, isArray || asked.array !== undefined),
      stderr: valueOf(options, 'error'),
    },
  };
}

/** A script that says nothing of Slurm has only its logs. */
function defaultOutput(text: string, isArray: boolean): string | undefined {
  if (!/^#SBATCH|SLURM_|\bsrun\b/m.test(text)) return undefined;
  return isArray ? 'slurm-%A_%a.out' : 'slurm-%j.out';
}

/** The real `sbatch` reads these files, and runs in another directory. */
function withWholePaths(options: SbatchOptions): SbatchOptions {
  const paths = ['bbf', 'nodefile'].flatMap((name) => {
    const path = valueOf(options, name);
    return path ? [[name, resolve(path)] as const] : [];
  });
  return { ...options, ...Object.fromEntries(paths) };
}

function variablesIn(text: string): Record<string, string> {
  const pairs = [...text.matchAll(/([^\0=]+)=([^\0]*)/g)];
  return Object.fromEntries(pairs.map(([, name, value]) => [name!, value!]));
}
