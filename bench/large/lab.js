import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { scratch, serve } from '../support.js';

/** The heavy work goes to `main`, and each kind of bystander has a site to itself. */
const SITES = Object.entries({ main: 8, small: 1, reserved: 1 }).map(([name, cpus]) => ({
  name,
  pools: [{ name: 'pool', cpus }],
}));
const TICKS_IN_A_SECOND = 100;
const LAST_JOBS_MS = 2000;
const MOST_BYTES_KEPT = 64 * 1024;
const REPORT_USAGE = `data:text/javascript,process.on('exit', () => console.error('\\n' + JSON.stringify(process.resourceUsage())))`;

/** A broker in a directory of its own, for one measurement. */
export class Lab {
  directory = mkdtempSync(join(scratch, 'large-'));
  home = join(this.directory, 'home');
  #env = { PATH: process.env.PATH, GRIDLARK_HOME: this.home };
  #commands = [];
  #cli;
  #broker;

  static async open(cli) {
    const lab = new Lab();
    lab.#cli = cli;
    writeFileSync(join(lab.directory, 'grid.json'), JSON.stringify({ sites: SITES }));
    await lab.start();
    return lab;
  }

  async start() {
    const { directory, home } = this;
    this.#broker = await serve(['--grid', join(directory, 'grid.json')], this.#env, this.#cli);
    // A job that lasts as long as the broker does.
    const hold = `#!/bin/sh\nexec tail --pid=${this.#broker.pid} -f /dev/null\n`;
    writeFileSync(join(directory, 'hold'), hold, { mode: 0o700 });
    this.url = JSON.parse(readFileSync(join(home, 'address.json'), 'utf8')).url;
    this.token = readFileSync(join(home, 'token'), 'utf8').trim();
  }

  async stop() {
    if (this.#broker.kill('SIGKILL')) await once(this.#broker, 'exit');
  }

  async close() {
    for (const command of this.#commands) command.kill('SIGKILL');
    await this.stop();
    // The last jobs and their keeper would write into the directory while it is being removed.
    await sleep(LAST_JOBS_MS);
    rmSync(this.directory, { recursive: true, force: true });
  }

  /** Of the broker, with all its threads. */
  usage() {
    const read = (name) => readFileSync(`/proc/${this.#broker.pid}/${name}`, 'utf8');
    const [user, system] = read('stat').split(') ').at(-1).split(' ').slice(11, 13);
    return {
      seconds: (Number(user) + Number(system)) / TICKS_IN_A_SECOND,
      megabytes: /VmHWM:\s*(\d+)/.exec(read('status'))[1] / 1024,
    };
  }

  /**
   * Returns a function that sends the request, and resolves with the start of the answer. So a large body
   * is encoded beforehand and a large answer is never parsed, and this process stays free to time others.
   */
  request(route, body, status = 200) {
    const [method, path] = route.split(' ');
    const bytes = body && Buffer.from(JSON.stringify(body));
    return async () => {
      const headers = {
        authorization: `Bearer ${this.token}`,
        ...(bytes && { 'content-type': 'application/json' }),
      };
      const outgoing = request(this.url + path, { method, headers, agent: false });
      const [answer] = await once(outgoing.end(bytes), 'response');
      outgoing.on('error', (error) => answer.destroy(error));
      let text = '';
      for await (const chunk of answer) if (text.length < MOST_BYTES_KEPT) text += chunk;
      if (answer.statusCode === status) return text;
      throw new Error(`${route} gave ${answer.statusCode}: ${text.slice(0, 200)}`);
    };
  }

  /** Returns a function that runs the command, and resolves with what it used. */
  command(args, env = {}) {
    return async () => {
      const child = spawn(process.execPath, ['--import', REPORT_USAGE, this.#cli, ...args], {
        cwd: this.directory,
        env: { ...this.#env, ...env },
      });
      this.#commands.push(child);
      child.stdout.resume();
      let errors = '';
      child.stderr.on('data', (chunk) => (errors += chunk));
      const [status] = await once(child, 'close');
      if (status !== 0) throw new Error(`gridlark ${args[0]}: ${errors.split('\n')[0]}`);
      const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(errors.trim().split('\n').at(-1));
      return { seconds: (userCPUTime + systemCPUTime) / 1e6, megabytes: maxRSS / 1024 };
    };
  }
}
