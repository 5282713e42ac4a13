import { OWN_USER } from '../../src/model/reports.ts';
import { SECOND_MS } from '../../src/model/units.ts';
import { isFollower, seatOf } from '../../src/sites/series.ts';
import { idOf, label } from './machine.ts';
import { REPORT_EVERY_MS } from './scenario.ts';

/** One broker's `Site` for some machine. Like a real one, it tries again until a message gets through. */
export function driverFor(machine, listener, life, world) {
  const { timeline, random } = world;
  const { name, kind } = machine.site;
  const followed = new Set();
  const delivered = new Set();
  /** By leader: the tags that one question, which is on its way, will ask about. */
  const asking = new Map();
  const troubled = (odds) => kind !== 'local' && world.strikes('network', odds);
  const onBrokersClock = (ms) => ms && ms + world.skewMs;

  /** Delivers in order, after a delay, and nothing while the site is cut off. */
  function lane() {
    const messages = [];
    const deliver = () => {
      if (life.over) return;
      if (world.cutOff.has(name)) return void timeline.after(SECOND_MS, deliver);
      if (troubled(0.05)) {
        const over = world.outage(`a message to or from ${name} is lost`, name);
        return void timeline.after(random.below(20 * SECOND_MS), () => (over(), deliver()));
      }
      const message = messages.shift();
      if (messages.length > 0) timeline.after(0, deliver);
      message();
    };
    return (message) => {
      if (messages.push(message) === 1)
        timeline.after(random.below(kind === 'local' ? 50 : 1500), deliver);
    };
  }
  const [toSite, toBroker] = [lane(), lane()];

  function send(what, tag, action) {
    life.mayCrash(`before it sends ${what}`);
    if (life.over) return;
    timeline.note(`broker sends ${what} ${label(tag)}`);
    toSite(action);
  }

  function hear({ tag, id, startedMs, endedMs, end }) {
    if (machine.hasQueue ? startedMs : isFollower(tag) && !end)
      listener.onBegin(tag, onBrokersClock(startedMs));
    else if (machine.hasQueue && !end) listener.onPending(tag, 'Priority');
    if (!end) return;
    const times = end.how !== 'lost' && {
      startedMs: onBrokersClock(startedMs),
      endedMs: onBrokersClock(endedMs),
    };
    const report = { ...end, ...times };
    if (kind === 'local' || !world.noRoomForOutputs || end.how !== 'exited' || delivered.has(tag)) {
      delivered.add(tag);
      return listener.onEnd(tag, report);
    }
    world.promises.onSetback(id);
    listener.onUndelivered(tag, report, `its outputs are still at ${name}`);
    timeline.after(REPORT_EVERY_MS, () =>
      toBroker(() => hear({ tag, id, startedMs, endedMs, end })),
    );
  }

  machine.onNews = (attempts) => {
    const news = attempts.filter(({ tag }) => followed.has(tag)).map((each) => ({ ...each }));
    if (news.length === 0) return;
    const tell = () => news.forEach(hear);
    toBroker(tell);
    if (troubled(0.2)) timeline.after(random.below(30 * SECOND_MS), () => toBroker(tell));
  };

  const listed = ({ tag, needs, limitMs, sentMs, startedMs, endedMs }) => ({
    id: tag,
    user: OWN_USER,
    cpus: needs.cpus,
    limitMs,
    submitMs: onBrokersClock(sentMs),
    startMs: onBrokersClock(startedMs),
    endMs: onBrokersClock(endedMs),
  });

  function report() {
    if (life.over) return;
    timeline.after(REPORT_EVERY_MS, report);
    if (world.cutOff.has(name)) return listener.onTrouble(name, 'it does not answer');
    const jobs = [...machine.attempts.values()].filter(({ sentMs }) => sentMs).map(listed);
    const queue = { idleCpus: machine.idleCpus, jobs };
    const queues = machine.hasQueue ? { main: queue } : undefined;
    const runTimesMs = new Map(
      machine.running
        .filter(({ tag }) => followed.has(tag))
        .map(({ tag, startedMs }) => [tag, timeline.nowMs - startedMs]),
    );
    toBroker(() => listener.onReport(name, { load: 0, seesProbe: true, queues, runTimesMs }));
  }
  if (kind !== 'local') timeline.after(0, report);

  function startSeries(leader, followers) {
    const launches = [leader, ...followers];
    for (const { tag } of launches) followed.add(tag);
    send(`start with ${followers.map(idOf)} behind`, leader.tag, () =>
      machine.startSeries(launches),
    );
    if (life.over) return;
    world.starts.push(
      label(leader.tag),
      ...followers.map((each) => `${idOf(each)} behind ${label(leader.tag)}`),
    );
  }

  return {
    start(launch) {
      followed.add(launch.tag);
      const sentMs = timeline.nowMs;
      send('start', launch.tag, () => machine.start({ ...launch, sentMs }));
      if (!life.over) world.starts.push(label(launch.tag));
    },
    ...(kind === 'local' && { startSeries }),
    recover({ tag }) {
      followed.add(tag);
      const { leader } = seatOf(tag);
      if (asking.get(leader)?.push(tag)) return;
      const tags = [tag];
      asking.set(leader, tags);
      send('recover', tag, () => (asking.delete(leader), machine.recover(tags)));
    },
    stop: (tag) => send('stop', tag, () => machine.stop(tag)),
    withdraw: (tag) => send('withdraw', tag, () => machine.withdraw(tag)),
    abandon(tag) {
      machine.abandoned.add(tag);
      send('abandon', tag, () => machine.stop(tag));
    },
    forget: (tag) =>
      new Promise((resolve) => send('forget', tag, () => (machine.forget(tag), resolve()))),
    caughtUp: async () => {},
    close() {},
  };
}
