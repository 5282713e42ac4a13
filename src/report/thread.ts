/**
 * Draws a report on a thread of its own, which loads Plot while the command is still replaying. This
 * module is that thread's entry too, so import it with `import()`: the build then keeps it a file.
 */
import { once } from 'node:events';
import { parentPort, Worker, workerData } from 'node:worker_threads';
import type { Provenance, Subject } from './subject.ts';

/** Starts the thread, which draws one report. It keeps the process alive only once it is asked to. */
export function startDrawing(provenance: Provenance): (subject: Subject) => Promise<string> {
  const worker = new Worker(new URL(import.meta.url), { workerData: provenance });
  const drawn = once(worker, 'message') as Promise<[string]>;
  // An early failure is told to whoever asks for the report.
  drawn.catch(() => undefined);
  worker.unref();
  return async (subject) => {
    worker.postMessage(subject);
    worker.ref();
    return (await drawn)[0];
  };
}

if (parentPort) {
  const { renderReport } = await import('./render.ts');
  const [subject] = (await once(parentPort, 'message')) as [Subject];
  parentPort.postMessage(renderReport(subject, workerData as Provenance));
}
