import { formatDuration, SECOND_MS } from '../model/units.ts';

/** An offered deadline leaves this long for an answer. */
export const TIME_TO_ANSWER_MS = 30 * SECOND_MS;

export const TIME_TO_ANSWER_TEXT = `up to ${formatDuration(TIME_TO_ANSWER_MS)} for your answer`;
