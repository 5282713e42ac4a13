import { pino } from 'pino';

/** A real logger that hands over each message of level info or above. */
export const logTo = (hear) => pino({}, { write: (line) => hear(JSON.parse(line).msg) });
