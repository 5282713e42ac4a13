import { ENDINGS, type EndReport, type Usage } from '../site.ts';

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
    usage: usageOf(fields.usage),
  };
}

function usageOf(value: unknown): Usage | undefined {
  const { cpuSeconds, peakMemoryBytes } = (value ?? {}) as Record<string, unknown>;
  const isAmount = (field: unknown): field is number =>
    typeof field === 'number' && field >= 0 && field <= Number.MAX_SAFE_INTEGER;
  if (!isAmount(cpuSeconds) || !isAmount(peakMemoryBytes)) return undefined;
  return { cpuSeconds, peakMemoryBytes: Math.round(peakMemoryBytes) };
}
