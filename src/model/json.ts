/** Data that survives being stored or sent to another thread. */
export type Json =
  null | boolean | number | string | readonly Json[] | { readonly [key: string]: Json };
