/** Hands one notice to a command or a webhook. */
import { spawn } from 'node:child_process';
import { Socket } from 'node:net';
import type { SendNotice } from '../broker/broker-options.ts';
import { systemCode } from '../model/errors.ts';
import type { Notice } from '../model/notices.ts';
import { formatDuration } from '../model/units.ts';

const ERROR_CHARACTERS = 300;

/** The fields that a command also gets as variables. */
const VARIABLES = ['id', 'event', 'text', 'kind', 'job', 'name', 'user', 'state', 'reason'];

export const sendNotice: SendNotice = async ({ target, timeoutMs }, notice, abandoned) => {
  const stop = new AbortController();
  const abort = () => stop.abort();
  const timer = setTimeout(abort, timeoutMs);
  abandoned?.addEventListener('abort', abort);
  try {
    await ('webhook' in target
      ? post(target.webhook, notice, stop.signal)
      : runCommand(target.command, target.directory, notice, stop.signal));
  } catch (error) {
    throw stop.signal.aborted ? new Error(`it took over ${formatDuration(timeoutMs)}`) : error;
  } finally {
    clearTimeout(timer);
    abandoned?.removeEventListener('abort', abort);
  }
};

function runCommand(line: string, directory: string, notice: Notice, signal: AbortSignal) {
  return new Promise<void>((resolve, reject) => {
    const child = spawn('/bin/sh', ['-c', line], {
      cwd: directory,
      env: { ...process.env, GRIDLARK_TOKEN: undefined, ...variablesOf(notice) },
      // In a group of its own, so that all of it can be killed.
      detached: true,
      stdio: ['pipe', 'ignore', 'pipe'],
    });
    child.on('error', (error) =>
      reject(new Error(`it could not start in ${directory}: ${systemCode(error) ?? ''}`)),
    );
    const { pid } = child;
    if (pid === undefined) return;
    const killGroup = () => {
      try {
        process.kill(-pid, 'SIGKILL');
      } catch (error) {
        reject(new Error(`it could not be stopped: ${systemCode(error) ?? ''}`));
      }
    };
    signal.addEventListener('abort', killGroup);
    let errors = '';
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      errors = (errors + text).slice(-ERROR_CHARACTERS);
    });
    // A command need not read its input.
    child.stdin.on('error', () => undefined).end(`${JSON.stringify(notice)}\n`);
    // Not `close`, which would wait for whatever the command left in the background.
    child.on('exit', (code, endedBy) => {
      signal.removeEventListener('abort', killGroup);
      if (child.stderr instanceof Socket) child.stderr.unref();
      if (code === 0) return resolve();
      setImmediate(() => {
        const end = endedBy ? `ended by ${endedBy}` : `exit code ${String(code)}`;
        reject(new Error([end, errors.trim()].filter(Boolean).join(': ')));
      });
    });
  });
}

function variablesOf(notice: Notice): Record<string, string> {
  const fields = new Map<string, unknown>(Object.entries(notice));
  return Object.fromEntries(
    VARIABLES.map((field) => {
      const value = fields.get(field);
      const text = typeof value === 'string' ? value.replaceAll('\0', '') : '';
      return [`GRIDLARK_NOTICE_${field.toUpperCase()}`, text];
    }),
  );
}

async function post(url: string, notice: Notice, signal: AbortSignal): Promise<void> {
  const { request } = await (url.startsWith('https:') ? import('node:https') : import('node:http'));
  const headers = { 'content-type': 'application/json', 'idempotency-key': notice.id };
  const status = await new Promise<number>((resolve, reject) => {
    request(url, { method: 'POST', headers, signal, agent: false }, (answer) => {
      resolve(answer.statusCode ?? 0);
      answer.destroy();
    })
      .on('error', reject)
      .end(JSON.stringify({ ...notice, text: chatText(notice.text) }));
  }).catch((error: unknown) => {
    // An error's message may quote the URL, so only its code is passed on.
    throw new Error(`the request failed: ${systemCode(error) ?? 'no answer'}`);
  });
  if (status < 200 || status >= 300) throw new Error(`it answered with status ${status}`);
}

/** Keeps a job's name from becoming a mention or a disguised link in Slack or Mattermost. */
function chatText(text: string): string {
  return text
    .replaceAll('&', '&amp;')
    .replaceAll('<', '&lt;')
    .replaceAll('>', '&gt;')
    .replace(/@|\](?=\()/g, '$&\u200b');
}
