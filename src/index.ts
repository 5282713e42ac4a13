/** The library. Whatever is exported here keeps working in every later release. */

export { GridlarkError, type ErrorCode } from './model/errors.ts';
export type { Grid, PoolSpec, SiteSpec } from './model/grid.ts';
export type { JobSpec, JobState } from './model/job.ts';
export type { JobResult, Summary } from './model/results.ts';
export type { Workload, WorkloadJob } from './model/workload.ts';

export { Engine } from './engine/engine.ts';
export type { Decision } from './engine/decision.ts';
export type { Job, Policy, Pool, Refusal, Round, Run, View } from './engine/policy.ts';
export type { PolicyDefinition } from './policies/definition.ts';
export { createPolicy } from './create-policy.ts';

export { simulate, type SimulateOptions, type Simulation } from './simulate.ts';
export { readGrid } from './formats/grid-file.ts';
export { readWorkload } from './formats/workload.ts';

export { Client } from './api/client.ts';
export type { PromiseScore } from './api/promise-score.ts';
export type { RefusalError } from './api/refusal-error.ts';
export type {
  JobDetail,
  JobExplanation,
  JobReceipt,
  JobRequest,
  JobStatus,
  QuoteAnswer,
  QuoteRequest,
  SiteStatus,
  UpdateReceipt,
  UpdateRequest,
} from './api/schemas.ts';
