import { ENDINGS, type EndReport } from '../site.ts';

export const NO_RECORD: EndReport = {
  how: 'lost',
  detail: 'the machine restarted, or the process that watched the job was killed',
};

/** Validates a report from the spool or a keeper. A schema library would make the keeper large. */
export function endReportOf(value: unknown): EndReport {
  const fields = (value ?? {}) as Record<string, unknown>;
  const how = ENDINGS.find((known) => known === fields.how);
  if (!how) return NO_RECORD;
  const count = (field: unknown) =>
    Number.isSafeInteger(field) && Number(field) >= 0 ? Number(field) : undefined;
  return {
    how,
    exitCode: count(fields.exitCode),
    detail: typeof fields.detail === 'string' ? fields.detail : undefined,
    startedMs: count(fields.startedMs),
    endedMs: count(fields.endedMs),
  };
}
