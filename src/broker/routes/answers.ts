import { z } from 'zod';
import * as schemas from '../../api/schemas.ts';

export const jobList = z.array(schemas.job);

export function answers<Body extends z.ZodType>(body: Body) {
  return { 200: body, default: schemas.failure };
}
