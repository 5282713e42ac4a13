import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';

const YEAR_MS = 365 * 86_400_000;

/**
 * Writes completed jobs of one member into a stopped broker's database, since to run them would take too long.
 * They ended about a year ago, in submissions of `tasks` jobs each.
 */
export function seedHistory(home, user, { jobs, tasks = 1, batch = null, logs = false }) {
  const database = new Database(join(home, 'gridlark.db'));
  // In the first format, a member is known by name alone.
  const member = database.prepare('SELECT * FROM members WHERE name = ?').get(user).id ?? user;
  const [addSubmission, addJob, addAttempt] = [
    `INSERT INTO submissions (id, name, user, member, command, directory, environment_id, after, batch, batch_key)
     VALUES (:submission, 'sample', :user, :member, '["./align.sh","sample.fastq"]', '/', 1, '[]', :batch, :key)`,
    `INSERT INTO jobs (id, submission_id, task, needs, state, submitted_ms, finished_ms, attempt, revision)
     VALUES (:id, :submission, :task, '{"cpus":1,"limitMs":60000}', 'completed', :startMs, :endMs, 1, :n + 1)`,
    `INSERT INTO attempts (job_id, number, tag, site, pool, kind, directory, gpu_slots, price, rationale,
       started_ms, ended_ms, outcome, exit_code)
     VALUES (:id, 1, hex(randomblob(16)), 'main', 'pool', 'local', '/', '[]', 0, '{"policy":"auto"}',
       :startMs, :endMs, 'completed', 0)`,
  ].map((statement) => database.prepare(statement));
  const firstMs = Date.now() - YEAR_MS;
  database.transaction(() => {
    database.exec("INSERT INTO environments VALUES (1, 'empty', '{}')");
    for (let n = 0; n < jobs; n++) {
      const submission = Math.floor(n / tasks) + 1;
      const task = tasks > 1 ? (n % tasks) + 1 : null;
      const id = task ? `${submission}.${task}` : String(submission);
      const startMs = firstMs + n * 5000;
      const row = { n, submission, task, id, user, member, batch, key: batch && id, startMs };
      if (n % tasks === 0) addSubmission.run(row);
      for (const statement of [addJob, addAttempt])
        statement.run({ ...row, endMs: startMs + 1000 + ((n * 7919) % 30_000) });
      if (!logs) continue;
      writeFileSync(join(home, 'logs', `${id}.out`), 'done\n');
      writeFileSync(join(home, 'logs', `${id}.err`), '');
    }
  })();
  database.close();
}
