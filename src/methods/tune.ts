export const TUNE = (globalThis as unknown as { TUNE?: Record<string, number> }).TUNE ?? {};
