#!/usr/bin/env node
import { runProgram, type Subcommand } from './program.ts';

const COMMANDS = new Map<string, () => Promise<Subcommand>>([
  ['run', () => import('./commands/run.ts')],
  ['init', () => import('./commands/init.ts')],
  ['serve', () => import('./commands/serve.ts')],
  ['open', () => import('./commands/open.ts')],
  ['submit', () => import('./commands/submit.ts')],
  ['quote', () => import('./commands/quote.ts')],
  ['jobs', () => import('./commands/jobs.ts')],
  ['show', () => import('./commands/show.ts')],
  ['logs', () => import('./commands/logs.ts')],
  ['wait', () => import('./commands/wait.ts')],
  ['cancel', () => import('./commands/cancel.ts')],
  ['retry', () => import('./commands/retry.ts')],
  ['explain', () => import('./commands/explain.ts')],
  ['sites', () => import('./commands/sites.ts')],
  ['drain', () => import('./commands/drain.ts')],
  ['resume', () => import('./commands/resume.ts')],
  ['member', () => import('./commands/member.ts')],
  ['connect', () => import('./commands/connect.ts')],
  ['doctor', () => import('./commands/doctor.ts')],
  ['export', () => import('./commands/export.ts')],
  ['backup', () => import('./commands/backup.ts')],
  ['prune', () => import('./commands/prune.ts')],
  ['snakemake', () => import('./commands/snakemake.ts')],
  ['simulate', () => import('./commands/simulate.ts')],
  ['compare', () => import('./commands/compare.ts')],
  ['generate', () => import('./commands/generate.ts')],
  ['reproduce', () => import('./commands/reproduce.ts')],
  ['plan', () => import('./commands/plan.ts')],
  ['fis', () => import('./commands/fis.ts')],
  ['inspect', () => import('./commands/inspect.ts')],
  ['experience', () => import('./commands/experience.ts')],
  ['policies', () => import('./commands/policies.ts')],
]);

runProgram(COMMANDS);
