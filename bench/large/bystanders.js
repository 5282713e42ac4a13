import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const PAUSE_MS = 100;
const RESERVED_JOB_MS = 1000;

/**
 * Those whom a heavy request must not hold up: two users who make small requests, and jobs with firm promises
 * that follow each other on one CPU. Such a job is late by the time from the end of the one before to its start.
 */
export class Bystanders {
  #users = [];
  #stopped = false;
  #failure;

  constructor(lab) {
    this.lab = lab;
    this.stampsPath = join(lab.directory, 'stamps');
  }

  /** Resolves just before the second reserved job is due. */
  async reserve(forMs) {
    writeFileSync(this.stampsPath, '');
    const tasks = Math.ceil(forMs / RESERVED_JOB_MS) + 2;
    const stamp = 'date +%s%3N >> stamps';
    const job = {
      command: ['sh', '-c', `${stamp}; sleep ${RESERVED_JOB_MS / 1000}; ${stamp}`],
      directory: this.lab.directory,
      site: 'reserved',
      array: `1-${tasks}`,
      limitSeconds: 5,
      deadline: new Date(Date.now() + tasks * 30_000).toISOString(),
    };
    const { promise } = JSON.parse(await this.lab.request('POST /api/v1/jobs', job, 201)());
    if (promise !== 'firm')
      throw new Error('the jobs that were to be reserved got no firm promise');
    await this.#until(() => this.#stamps().length > 0);
    await sleep(this.#stamps()[0] + RESERVED_JOB_MS - PAUSE_MS - Date.now());
  }

  start() {
    const { lab } = this;
    const job = { command: ['true'], directory: lab.directory, site: 'small' };
    for (const ask of [
      lab.request('GET /api/v1/sites'),
      lab.request('POST /api/v1/jobs', job, 201),
    ])
      this.#keepAsking(ask).catch((error) => (this.#failure = error));
  }

  /** Resolves once each has been served again, which takes in what the broker does just after its answer. */
  async served() {
    const sinceMs = Date.now();
    const started = () => this.#stamps().some((ms, index) => index % 2 === 0 && ms > sinceMs);
    await this.#until(() => started() && this.#users.every((user) => user.answeredMs > sinceMs));
  }

  /** Each user's, and then the reserved jobs'. A wait that is not over counts up to now. */
  longestWaits() {
    const nowMs = Date.now();
    const stamps = [...this.#stamps(), nowMs];
    const gaps = stamps.map((ms, index) =>
      index > 0 && index % 2 === 0 ? ms - stamps[index - 1] : 0,
    );
    return [
      ...this.#users.map(({ longestMs, askedMs = nowMs }) => Math.max(longestMs, nowMs - askedMs)),
      Math.max(...gaps),
    ];
  }

  stop() {
    this.#stopped = true;
  }

  async #keepAsking(ask) {
    const user = { longestMs: 0, askedMs: undefined, answeredMs: 0 };
    this.#users.push(user);
    while (!this.#stopped) {
      user.askedMs = Date.now();
      await ask();
      user.answeredMs = Date.now();
      user.longestMs = Math.max(user.longestMs, user.answeredMs - user.askedMs);
      user.askedMs = undefined;
      await sleep(PAUSE_MS);
    }
  }

  async #until(condition) {
    while (!this.#stopped && !condition()) {
      if (this.#failure) throw this.#failure;
      await sleep(20);
    }
  }

  /** A start, an end, a start, and so on, by the jobs' own account. */
  #stamps() {
    return readFileSync(this.stampsPath, 'utf8').split('\n').filter(Boolean).map(Number);
  }
}
