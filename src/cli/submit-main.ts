/** `gridlark submit` alone, which is built apart so that it starts quickly. */
import * as submit from './commands/submit.ts';
import { runProgram } from './program.ts';

runProgram(new Map([['submit', () => Promise.resolve(submit)]]));
