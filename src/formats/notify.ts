/** The `notify` list of a grid file. No message quotes a webhook's URL. */
import { hash } from 'node:crypto';
import { resolve } from 'node:path';
import { z } from 'zod';
import { NOTICE_TOPICS, type Receiver } from '../model/notices.ts';
import { HOUR_MS, parseDuration, SECOND_MS } from '../model/units.ts';
import { fields, names, positive, uniqueNames, word } from './yaml.ts';

const DEFAULT_TIMEOUT_MS = 30 * SECOND_MS;

const topic = z.enum(NOTICE_TOPICS, `use one of: ${NOTICE_TOPICS.join(', ')}`);

const receiver = fields({
  name: word.optional(),
  command: word.optional(),
  webhook: word
    .refine(
      (text) => /^https?:\/\/\S+$/.test(text) && URL.canParse(text),
      'write it like https://chat.example.org/hooks/KEY',
    )
    .optional(),
  on: names.pipe(z.array(topic).min(1, 'must not be empty')).optional(),
  timeout: positive(parseDuration)
    .refine((ms) => ms <= HOUR_MS, 'may be at most 1h')
    .optional(),
}).refine(
  ({ command, webhook }) => (command === undefined) !== (webhook === undefined),
  'give either "command" or "webhook"',
);

export const notifyList = z.array(receiver).superRefine(uniqueNames('receivers'));

/** @param directory the grid file's, in which commands run. */
export function receiversOf(stated: z.infer<typeof notifyList>, directory: string): Receiver[] {
  const repeats = new Map<string, number>();
  return stated.map(({ name, command, webhook, on, timeout }, index) => {
    const digest = hash('sha256', command ?? webhook!);
    repeats.set(digest, (repeats.get(digest) ?? 0) + 1);
    return {
      label: `${command ? 'command' : 'webhook'} ${name ? `"${name}"` : index + 1}`,
      key: name ? `name:${name}` : `${digest}/${repeats.get(digest)!}`,
      on: on ?? ['ended', 'at-risk'],
      timeoutMs: timeout ?? DEFAULT_TIMEOUT_MS,
      target: command ? { command, directory: resolve(directory) } : { webhook: webhook! },
    };
  });
}
