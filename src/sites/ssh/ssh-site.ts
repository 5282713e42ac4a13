import type { PoolSpec } from '../../model/grid.ts';
import { SECOND_MS } from '../../model/units.ts';
import type { ShellAttempt } from '../shell/attempt.ts';
import { startTimeOf, reportOf } from '../shell/wrapper.ts';
import { readCount, type Poll } from '../shell/poll.ts';
import { ShellSite, unwritable } from '../shell/shell-site.ts';
import { LIMIT_SIGNAL } from '../shell/shell-supervisor.ts';
import { DEFINE_DETACH, STOP_SIGNAL } from '../shell/shell-text.ts';
import { UNSTARTED, type Launch } from '../site.ts';
import { DEFINE_FAMILY } from '../supervisor/without-perl.ts';

/** How long a wrapper may take to claim its attempt. */
const CLAIM_TIMEOUT_MS = 30 * SECOND_MS;

const DESCRIBE_MACHINE = `
echo "cpus $( (unset OMP_NUM_THREADS OMP_THREAD_LIMIT; nproc || getconf _NPROCESSORS_ONLN) 2>/dev/null)"
echo "pages $(getconf _PHYS_PAGES 2>/dev/null) $(getconf PAGESIZE)"
echo "gpus $(nvidia-smi --list-gpus 2>/dev/null | grep -c '^GPU')"`;

const READ_LOAD = `
echo "load $(cat /proc/loadavg 2>/dev/null || LC_ALL=C uptime | sed 's/.*averages*: *//')"`;

/**
 * Defines `check KEY DIRECTORY [stop]`. It kills a job that nothing supervises any more, since nothing would enforce
 * its limit. A wrapper's helper is the Perl supervisor, or else a timer.
 */
const DEFINE_CHECK = `
runs() { { cat "/proc/$1/cmdline" || ps -ww -o args= -p "$1"; } 2>/dev/null | tr '\\0' ' ' | grep -q "$2"; }
check() {
  { read -r at wrapper job helper <"$2/began"; } 2>/dev/null && [ -n "$wrapper" ] || return 0
  for watcher in $wrapper $helper; do
    runs "$watcher" "$1/run" || continue
    [ -z "$3" ] || kill -s ${STOP_SIGNAL} "$watcher"
    ! kill -s 0 "$job" 2>/dev/null || echo "running $1"
    return 0
  done
  echo "dead $1"
  if ! grep -qs '^[0-9]' "$2/ended" && [ -s "$2/birth" ] && [ "$(${startTimeOf('"$job"')})" = "$(cat "$2/birth")" ]; then
    for group in $(family "$job"); do kill -s KILL -- "-$group"; done
    ! runs "$helper" "${LIMIT_SIGNAL} .* sh $wrapper " || kill -s KILL -- "-$helper"
  fi
}
${DEFINE_FAMILY}`;

/** A machine that has only sshd and a POSIX shell. Each job is watched by a wrapper of its own. */
export class SshSite extends ShellSite {
  private machine: PoolSpec | undefined;

  /** There is no queue to wait in, so an attempt that has not begun by now is written off. */
  override recover(launch: Launch, recordedMs: number): void {
    if (this.attempts.has(launch.tag)) return;
    super.recover(launch, recordedMs);
    this.takeBack(launch.tag);
  }

  protected environmentOf({ environment, pool, gpuSlots }: Launch) {
    const pools = this.spec.pools.length > 0 ? this.spec.pools : [this.machine!];
    if (!pools.some(({ gpus }) => gpus)) return environment;
    // The pools share one machine, so they take its GPUs in order.
    const index = pools.findIndex(({ name }) => name === pool);
    const first = pools.slice(0, Math.max(0, index)).reduce((sum, { gpus = 0 }) => sum + gpus, 0);
    return { ...environment, CUDA_VISIBLE_DEVICES: gpuSlots.map((slot) => first + slot).join(',') };
  }

  protected async launch(attempts: readonly ShellAttempt[]): Promise<void> {
    for (const attempt of attempts) attempt.markSent();
    const lines = attempts.map(
      ({ key }) => `detach sh ${this.workdir.path(key)}/run >/dev/null 2>&1 &`,
    );
    this.timer.hurry();
    try {
      await this.shell.run([DEFINE_DETACH, ...lines].join('\n'));
    } catch (error) {
      // The claim makes a second launch harmless.
      for (const attempt of attempts) attempt.resend = true;
      throw error;
    }
  }

  protected statusScript(attempts: readonly ShellAttempt[], full: boolean): string {
    return [
      DEFINE_CHECK,
      ...attempts.map(
        ({ key, stopping }) => `check ${key} ${this.workdir.path(key)} ${stopping ? 'stop' : ''}`,
      ),
      full ? READ_LOAD : '',
      this.machine ? '' : DESCRIBE_MACHINE,
    ].join('\n');
  }

  protected reconcile(attempts: readonly ShellAttempt[], poll: Poll): ShellAttempt[] {
    const [dead, running] = [new Set(poll.lines('dead')), new Set(poll.lines('running'))];
    for (const attempt of attempts) this.reconcileAttempt(attempt, poll, dead.has(attempt.key));
    return attempts.filter(({ key }) => running.has(key));
  }

  protected describe(poll: Poll) {
    const counts = (word: string) => poll.lines(word)[0]?.split(' ').map(readCount) ?? [];
    const [pages = 0, pageBytes = 0] = counts('pages');
    this.machine ??= {
      name: this.spec.name,
      cpus: counts('cpus')[0] || 1,
      memoryBytes: pages * pageBytes || undefined,
      gpus: counts('gpus')[0] ?? 0,
    };
    const load = parseFloat(poll.lines('load')[0] ?? '');
    return {
      load: load > 0 ? Math.min(1, load / this.machine.cpus) : 0,
      pools: [this.machine],
    };
  }

  private reconcileAttempt(attempt: ShellAttempt, poll: Poll, dead: boolean): void {
    const records = poll.records.get(attempt.key);
    if (!records) {
      this.withoutDirectory(attempt, poll);
      return;
    }
    const { startedMs, ending, claimant, fault } = records;
    attempt.startedMs ??= startedMs;
    const lose = (detail: string) => this.end(attempt, { how: 'lost', detail }, records);
    if (ending) this.end(attempt, reportOf(ending, attempt.launch, fault), records);
    else if (claimant === 'broker') this.end(attempt, attempt.endIfRevoked ?? UNSTARTED);
    else if (dead) lose('the machine restarted, or the process that watched the job was killed');
    else if (startedMs !== undefined) attempt.found();
    else if (claimant === 'job') {
      if (attempt.isMissing('start', poll)) lose('the process that was starting the job has died');
    } else if (attempt.endIfRevoked) {
      if (attempt.isMissing('our claim', poll)) lose("the site's work directory cannot be written");
    } else if (fault) this.revoke(attempt, unwritable(fault));
    else if (attempt.isMissing('claim', poll, CLAIM_TIMEOUT_MS))
      this.revoke(attempt, { how: 'site-fault', detail: 'the machine did not start it' });
  }
}
