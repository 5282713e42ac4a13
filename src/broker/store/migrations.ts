/**
 * Migration n takes a database from format n - 1 to n; the format is SQLite's `user_version`.
 * A released migration is never edited: a change to the schema is a new entry.
 */
export const MIGRATIONS: readonly string[] = [
  /* 1 */ `
  -- Thousands of jobs share one environment, so each is stored once.
  CREATE TABLE environments (
    id        INTEGER PRIMARY KEY,
    digest    TEXT NOT NULL UNIQUE,
    variables TEXT NOT NULL                 -- JSON object
  ) STRICT;

  -- What a user submitted: one job, or one array. AUTOINCREMENT never reuses an id.
  CREATE TABLE submissions (
    id             INTEGER PRIMARY KEY AUTOINCREMENT,
    name           TEXT NOT NULL,
    user           TEXT NOT NULL,
    member         TEXT,                    -- null for the owner, whose user name may change
    command        TEXT NOT NULL,           -- JSON array
    directory      TEXT NOT NULL,
    environment_id INTEGER NOT NULL REFERENCES environments,
    after          TEXT NOT NULL,           -- JSON array of job and array ids
    max_running    INTEGER,
    batch          TEXT,
    batch_key      TEXT,
    files          TEXT,                    -- JSON, see DeclaredFiles
    script         TEXT,                    -- JSON, see Script
    redirect       TEXT,                    -- JSON, see Redirect
    offers         TEXT,                    -- JSON array, see PartnerOffer
    forwarded_as   TEXT                     -- the tag under which a partner sent it
  ) STRICT;
  CREATE INDEX submissions_by_environment ON submissions (environment_id);
  CREATE UNIQUE INDEX submissions_by_batch ON submissions (batch, batch_key, coalesce(member, ''));
  CREATE UNIQUE INDEX submissions_by_tag ON submissions (forwarded_as, coalesce(member, ''));

  -- What is scheduled: a plain job ("12"), or one task of an array ("12.3").
  CREATE TABLE jobs (
    id            TEXT PRIMARY KEY,
    submission_id INTEGER NOT NULL REFERENCES submissions,
    task          INTEGER,
    argument      TEXT,                     -- this task's own
    needs         TEXT NOT NULL,            -- JSON, see Needs
    state         TEXT NOT NULL,
    reason        TEXT,
    submitted_ms  INTEGER NOT NULL,         -- a retry is a new submission
    finished_ms   INTEGER,
    promise       TEXT,                     -- JSON, see StoredPromise
    asked         TEXT,                     -- JSON, see AskedTerms
    reservation   TEXT,                     -- JSON, see StoredReservation
    pending       TEXT,                     -- why a site's own queue holds a "running" job
    setbacks      TEXT,                     -- JSON, see Setbacks
    cost          REAL NOT NULL DEFAULT 0,  -- of all attempts
    attempt       INTEGER NOT NULL DEFAULT 0,
    revision      INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX jobs_by_submission ON jobs (submission_id, state);
  CREATE INDEX jobs_by_revision ON jobs (revision);
  CREATE INDEX queued_jobs ON jobs (submission_id) WHERE state = 'queued';

  -- A row is committed before its site is told, so a crash leaves a tag to ask about.
  CREATE TABLE attempts (
    job_id     TEXT NOT NULL REFERENCES jobs,
    number     INTEGER NOT NULL,
    tag        TEXT NOT NULL,
    site       TEXT NOT NULL,
    pool       TEXT NOT NULL,
    kind       TEXT NOT NULL,               -- of the site, which may since have left the grid
    directory  TEXT,                        -- as the site names it; null if files are staged
    limit_ms   REAL,
    gpu_slots  TEXT NOT NULL,               -- JSON array
    price      REAL NOT NULL,
    rationale  TEXT NOT NULL,               -- JSON, see StoredRationale
    started_ms INTEGER NOT NULL,
    stop_as    TEXT,                        -- the outcome that a requested stop will have
    ended_ms   INTEGER,
    outcome    TEXT,
    exit_code  INTEGER,
    reason     TEXT,
    leftover   TEXT,                        -- see Leftover
    PRIMARY KEY (job_id, number)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX attempts_left_over ON attempts (leftover) WHERE leftover IS NOT NULL;

  CREATE TABLE members (
    name         TEXT PRIMARY KEY,
    groups       TEXT NOT NULL,             -- JSON array
    token_digest TEXT NOT NULL UNIQUE,      -- SHA-256, in hex
    added_ms     INTEGER NOT NULL
  ) STRICT;

  -- Tags that their sender took back. One that has no job by then can never have one.
  CREATE TABLE recalled_tags (
    member TEXT NOT NULL,                   -- empty for the owner
    tag    TEXT NOT NULL,
    PRIMARY KEY (member, tag)
  ) STRICT, WITHOUT ROWID;

  -- The private directories of forwarded jobs, until their senders have done with them.
  CREATE TABLE workspaces (
    member      TEXT NOT NULL,              -- empty for the owner
    tag         TEXT NOT NULL,
    input_bytes INTEGER NOT NULL,
    made_ms     INTEGER NOT NULL,
    PRIMARY KEY (member, tag)
  ) STRICT, WITHOUT ROWID;

  -- Kept so that jobs can wait for a site that is out of reach at the next start.
  CREATE TABLE discoveries (
    site      TEXT PRIMARY KEY,
    discovery TEXT NOT NULL                 -- JSON, see Discovery
  ) STRICT;

  -- One row: the revision of the last prune, so that revisions never go back.
  CREATE TABLE pruned (revision INTEGER NOT NULL) STRICT;
  INSERT INTO pruned VALUES (0);

  CREATE TABLE drained_sites (site TEXT PRIMARY KEY) STRICT;

  CREATE TABLE policy_states (
    policy TEXT PRIMARY KEY,
    state  TEXT NOT NULL                    -- JSON, the policy's own
  ) STRICT;
  `,
  /* 2 */ `
  ALTER TABLE submissions ADD umask INTEGER;
  ALTER TABLE submissions ADD idempotency_key TEXT;
  ALTER TABLE submissions ADD request_digest TEXT;  -- of what was asked under that key
  CREATE UNIQUE INDEX submissions_by_idempotency_key
    ON submissions (idempotency_key, coalesce(member, '')) WHERE idempotency_key IS NOT NULL;

  ALTER TABLE jobs ADD phase TEXT;                  -- of a "running" job's attempt, see AttemptPhase
  UPDATE jobs SET phase = CASE
      WHEN pending IS NULL THEN 'running'
      WHEN (SELECT instr(tag, '+') FROM attempts WHERE job_id = jobs.id AND number = attempt) THEN 'following'
      ELSE 'pending' END
    WHERE state = 'running';
  ALTER TABLE jobs RENAME pending TO phase_reason;

  -- The order of submission, in which long lists are read a page at a time.
  ALTER TABLE jobs ADD position INTEGER AS ((submission_id << 30) | coalesce(task, 0));
  CREATE INDEX jobs_in_order ON jobs (position);
  DROP INDEX queued_jobs;
  CREATE INDEX unfinished_jobs ON jobs (position) WHERE finished_ms IS NULL;

  -- Consecutive submissions that are too many to add, or to prune, in one transaction.
  CREATE TABLE arrivals (
    id                INTEGER PRIMARY KEY AUTOINCREMENT,
    first_id          INTEGER NOT NULL,             -- of its submissions
    last_id           INTEGER NOT NULL,
    phase             TEXT NOT NULL,                -- see ArrivalRecord
    on_refusal        TEXT NOT NULL DEFAULT 'best-effort',
    admitted_position INTEGER NOT NULL DEFAULT 0    -- of the last job that the engine was given
  ) STRICT;
  INSERT INTO sqlite_sequence SELECT 'submissions', 0
    WHERE NOT EXISTS (SELECT 1 FROM sqlite_sequence WHERE name = 'submissions');

  -- What the "member" columns hold. A name may be given again, and an id never is.
  ALTER TABLE members ADD id TEXT NOT NULL DEFAULT '';
  UPDATE members SET id = name;
  CREATE UNIQUE INDEX members_by_id ON members (id);
  UPDATE submissions SET member = member || '#former'
    WHERE member IS NOT NULL
      AND (SELECT added_ms FROM members WHERE name = member)
        > (SELECT max(submitted_ms) FROM jobs WHERE submission_id = submissions.id);

  ALTER TABLE recalled_tags ADD recalled_ms INTEGER NOT NULL DEFAULT 0;
  UPDATE recalled_tags SET recalled_ms = unixepoch() * 1000;
  CREATE INDEX recalled_tags_by_time ON recalled_tags (recalled_ms);

  CREATE TRIGGER attempts_go_with_their_job BEFORE DELETE ON jobs
    BEGIN DELETE FROM attempts WHERE job_id = OLD.id; END;
  `,
  /* 3 */ `
  ALTER TABLE jobs ADD work TEXT;                   -- JSON, see Work
  ALTER TABLE jobs ADD chance REAL;                 -- the stated odds of meeting the deadline
  ALTER TABLE jobs ADD earlier_statements TEXT;     -- JSON array, see Statement
  `,
  /* 4 */ `
  CREATE TABLE wait_models (
    site  TEXT NOT NULL,
    pool  TEXT NOT NULL,
    model TEXT NOT NULL,                            -- JSON, see SavedWaits
    PRIMARY KEY (site, pool)
  ) STRICT;

  -- Whose waits those models have learnt.
  CREATE TABLE wait_sources (
    site     TEXT PRIMARY KEY,
    identity TEXT,                                  -- of the cluster or partner
    history  TEXT                                   -- JSON, see HistoryRecord
  ) STRICT;

  ALTER TABLE attempts ADD offer TEXT;              -- JSON, see TakenOffer
  `,
  /* 5 */ `
  ALTER TABLE attempts ADD batch_job TEXT;          -- JSON, see BatchIdentity

  ALTER TABLE jobs ADD slurm_id INTEGER;            -- for a task of a batch script
  UPDATE jobs SET slurm_id = 1000000000 + rowid
    WHERE task IS NOT NULL AND submission_id IN (SELECT id FROM submissions WHERE script IS NOT NULL);
  UPDATE submissions SET script = json_set(script, '$.array', (
      SELECT json_object('count', count(*), 'min', min(task), 'max', max(task))
      FROM jobs WHERE submission_id = submissions.id))
    WHERE script IS NOT NULL AND id IN (SELECT submission_id FROM jobs WHERE task IS NOT NULL);
  `,
  /* 6 */ `
  ALTER TABLE submissions ADD after_kinds TEXT;     -- JSON, see Awaiting
  ALTER TABLE submissions ADD sends_environment INTEGER NOT NULL DEFAULT 0;

  ALTER TABLE jobs ADD row TEXT;                    -- JSON, see SweepRow
  ALTER TABLE jobs ADD task_name TEXT;              -- the submission's, filled in from the row
  ALTER TABLE jobs ADD next_needs TEXT;             -- JSON, see Needs
  ALTER TABLE jobs ADD skipped INTEGER NOT NULL DEFAULT 0;

  ALTER TABLE attempts ADD usage TEXT;              -- JSON, see Usage

  -- Submissions in which a job has ended, until the broker has looked whether all have.
  CREATE TABLE noted_ends (submission_id INTEGER PRIMARY KEY) STRICT;

  CREATE TABLE announced_risks (
    group_key   TEXT NOT NULL,                      -- a submission, or a batch
    deadline_ms REAL NOT NULL,
    PRIMARY KEY (group_key, deadline_ms)
  ) STRICT, WITHOUT ROWID;

  CREATE TABLE unsent_notices (
    id       INTEGER PRIMARY KEY,
    receiver TEXT NOT NULL,                         -- its key, which holds no secret
    body     TEXT NOT NULL,                         -- JSON, see Notice
    made_ms  INTEGER NOT NULL,
    due_ms   INTEGER NOT NULL,
    tries    INTEGER NOT NULL DEFAULT 0
  ) STRICT;
  CREATE INDEX unsent_notices_in_order ON unsent_notices (receiver, due_ms);
  `,
];
