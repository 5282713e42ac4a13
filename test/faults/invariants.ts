/** What must hold whatever the faults. Each is judged by what users were told and what sites really ran. */
import { isFinal } from '../../src/model/job.ts';
import { HOUR_MS } from '../../src/model/units.ts';

const INVARIANTS = {
  *'no acknowledged job is lost'({ receipts, tasksOf, runsOf }) {
    for (const { id, request } of receipts) {
      const tasks = tasksOf(id);
      if (tasks[0]?.command[0] !== request.command[0]) yield `job ${id} is gone`;
      for (const task of tasks.filter(({ state }) => state === 'completed'))
        if (!runsOf(task.id).some(succeeded))
          yield `job ${task.id} is completed, and never ran to its end`;
    }
  },

  *'no attempt starts twice'({ starts, jobs, runsOf, cancels, machines }) {
    const abandoned = new Set([...machines.values()].flatMap((machine) => [...machine.abandoned]));
    for (const [index, attempt] of starts.entries())
      if (starts.indexOf(attempt) < index) yield `attempt ${attempt} was sent twice`;
    for (const { id, needs } of jobs) {
      const runs = runsOf(id);
      const heard = runs.filter(({ tag, end }) => !abandoned.has(tag) && end?.how === 'exited');
      if (heard.filter(succeeded).length > 1 || heard.length > 1 + (needs.retries ?? 0))
        yield `job ${id} ran again after it had ended`;
    }
    for (const cancel of cancels.filter(({ heard }) => heard))
      if (
        starts
          .slice(cancel.starts)
          .some((attempt) => Number.parseInt(attempt) === Number(cancel.id))
      )
        yield `job ${cancel.id} was started after its cancel`;
  },

  *'no pool is overbooked'({ machines }) {
    for (const [name, { peakCpus, pool }] of machines)
      if (peakCpus > pool.cpus) yield `${name} ran ${peakCpus} CPUs, and has ${pool.cpus}`;
  },

  *'no budget is overspent'({ jobs, runsOf, life, clockWentBack }) {
    for (const { id, needs } of jobs) {
      // Only the broker's clock can say how long a lost attempt ran.
      if (clockWentBack && runsOf(id).some(({ end }) => end?.how === 'lost')) continue;
      const priceOf = (run) => life.store.attempts.of(id).find(({ tag }) => tag === run.tag)?.price;
      // The time that a job takes to die is not charged.
      const cost = runsOf(id).reduce(
        (sum, run) =>
          sum +
          (priceOf(run) * needs.cpus * ((run.stoppedMs ?? run.endedMs) - run.startedMs)) / HOUR_MS,
        0,
      );
      if (cost > needs.budget + 0.01)
        yield `job ${id} cost ${cost}, on a budget of ${needs.budget}`;
    }
  },

  *'no firm promise breaks that the faults left possible'({
    jobs,
    promises,
    cancels,
    tasksOf,
    runs,
    runsOf,
  }) {
    const ancestorsOf = ({ after }) =>
      after.flatMap(tasksOf).flatMap((job) => [job, ...ancestorsOf(job)]);
    for (const job of jobs) {
      const ancestors = ancestorsOf(job);
      const deadlineMs = promises.bindingDeadlineMs(job, ancestors, runs);
      if (deadlineMs === undefined || cancels.some(({ id }) => Number(id) === job.submissionId))
        continue;
      if (ancestors.some(({ state }) => state !== 'completed')) continue;
      // A retry after the job's own failure is not part of the promise.
      const inTime = ({ endedMs, end }) => endedMs <= deadlineMs && end.how !== 'stopped';
      if (!runsOf(job.id).some(inTime)) yield `job ${job.id} was late`;
    }
  },

  *"no job fails for a site's fault"({ jobs, runsOf, machines, cancels }) {
    for (const { id, submissionId, state, needs } of jobs) {
      if (cancels.some((cancel) => Number(cancel.id) === submissionId)) continue;
      const isRefused = [...machines.values()].some(({ refused }) => refused.has(id));
      if (state !== 'failed' || isRefused) continue;
      const failures = runsOf(id).filter(({ end }) => end?.exitCode === 1).length;
      const owed = needs.budget === undefined ? 1 + (needs.retries ?? 0) : 1;
      if (failures < owed) yield `job ${id} failed after ${failures} of its ${owed} tries`;
    }
  },

  *'every job ends'({ jobs, machines }) {
    for (const { id, state } of jobs) if (!isFinal(state)) yield `job ${id} is still ${state}`;
    for (const [name, { running }] of machines)
      if (running.length > 0) yield `${name} still runs a job`;
  },

  *'the broker has no fault of its own'({ surprises }) {
    yield* new Set(surprises);
  },
};

const succeeded = ({ end }) => end?.exitCode === 0;

export function violations(world) {
  const jobs = world.life.store.jobs();
  const runs = [...world.machines.values()].flatMap((machine) => machine.runs);
  const facts = {
    ...world,
    jobs,
    runs,
    tasksOf: (id) => jobs.filter(({ submissionId }) => submissionId === Number(id)),
    runsOf: (id) => runs.filter((run) => run.id === id),
  };
  return Object.entries(INVARIANTS).flatMap(([name, check]) =>
    [...check(facts)].map((detail) => `${name}: ${detail}`),
  );
}
