// @module-tag slow
/** Whatever a site says, its driver tells the broker only what is possible, or else of clear trouble. */
import { EventEmitter } from 'node:events';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { z } from 'zod';
import { fixture } from '../../test/support/fixtures.ts';
import { forEachMutant, mutatedJson, mutatedText } from '../../test/support/mutants.ts';
import { mockPartner, partnerRoute } from '../../test/support/partner.ts';
import { scratch } from '../../test/support/scratch.ts';
import { END_REPORT, SITE_REPORT } from '../../test/support/site-reports.ts';
import { PartnerSite } from './partner/partner-site.ts';
import { transportTo } from './shell/transports.ts';
import { Workdir } from './shell/workdir.ts';
import { SlurmSite } from './slurm/slurm-site.ts';
import { SshSite } from './ssh/ssh-site.ts';

vi.mock('./shell/transports.ts');

const SPEC = { name: 's', pools: [] };
const OPTIONS = { probePath: '/probe', graceMs: 0, reportEveryMs: 1 };
const DEFECT = /NaN|is not a function|is not iterable|Cannot read|Invalid (array|time)/;

/** Follows recovered attempts to their ends, and checks all that the listener hears on the way. */
async function follow(create, tags, directory) {
  const heard = { ends: [], begins: [], reports: [], troubles: [] };
  let site;
  await new Promise((resolve) => {
    const note = (list) => (_, news) => {
      list.push(news);
      if (heard.ends.length === tags.length && heard.reports.length > 0) resolve();
    };
    site = create({
      onPending() {},
      onUndelivered() {},
      onBegin: note(heard.begins),
      onEnd: note(heard.ends),
      onReport: note(heard.reports),
      onTrouble: note(heard.troubles),
    });
    const [stdoutPath, stderrPath] = ['out', 'err'].map((name) => join(directory, name));
    for (const tag of tags)
      site.recover({ tag, pool: 'main', command: ['x'], directory, stdoutPath, stderrPath }, 1);
  });
  site.close();
  z.object({
    ends: z.array(END_REPORT),
    begins: z.array(z.int().min(0)),
    reports: z.array(SITE_REPORT),
  }).parse(heard);
  expect(heard.troubles.filter((words) => DEFECT.test(words))).toEqual([]);
  return heard;
}

/** A shell that runs nothing. It answers the first look with `first`, and later ones with `then`. */
function answering(first, then) {
  const looks = [first];
  const spawn = () => {
    const [stdin, stdout, stderr] = [new PassThrough(), new PassThrough(), new PassThrough()];
    void text(stdin).then(
      (script) => {
        const reply = script.includes('echo probe') ? (looks.shift() ?? then) : framed('');
        stdout.end(reply.replaceAll('<mark>', /printf (\w+)/.exec(script)[1]));
        stderr.end();
      },
      () => {},
    );
    return Object.assign(new EventEmitter(), { stdin, stdout, stderr });
  };
  return { spawn, kill() {}, explain: (words) => words };
}

const framed = (reply) => `Welcome<mark>${reply}<mark>000Goodbye`;
const key = (tag) => new Workdir(SPEC, OPTIONS).keyOf(tag);
const records = (
  a,
  b,
) => `attempt ${key('a')}|${a}|command|1700000000.25 71 72 73|gridlark-${key('a')} 0|job|out
attempt ${key('b')}|${b}|command|1700000001 81 82|gridlark-${key('a')} 1|job|out|err
now 1700000009.5
`;
const ENDED = records('1700000005.5 3', '1700000006 143 limit');
const MACHINE = 'cpus 8\npages 4096 4096\ngpus 1\nload 0.50 0.40 0.30 1/200 99\nprobe\n';
const CLUSTER = `uid 7
groups staff physics
node n1|main|2/6/0/8|16000|mixed|gpu:a100:2(S:0,1)|avx2,ib
partition PartitionName=main AllowGroups=ALL Default=YES MaxTime=1-00:00:00 PreemptMode=OFF State=UP DefMemPerCPU=100
config SelectTypeParameters = CR_CORE_MEMORY
`;
const QUEUE = `job 11|1|7|RUNNING|main|2|1699999000|1700000001|1700003600|1:00:00|1|gres:gpu:1|None|gridlark-${key('a')}
job 11|2-8:2,11%3|7|PENDING|main|4|1699999000|N/A|N/A|5:00|1|gres:gpu:1|Priority|gridlark-${key('a')}
`;

test.for([
  ['a machine', SshSite, MACHINE + ENDED, MACHINE + ENDED],
  ["Slurm's nodes", SlurmSite, CLUSTER, CLUSTER + ENDED],
  ["Slurm's queue", SlurmSite, QUEUE, CLUSTER + QUEUE + records('1700000005.5 3', '')],
  ["Slurm's failure", SlurmSite, 'failure 1 squeue: error: Unable to contact slurm controller\n'],
])('a garbled reply about %s is survived', async ([, Site, part, whole = part + ENDED]) => {
  const directory = scratch();
  const truth = framed((Site === SshSite ? MACHINE : CLUSTER) + ENDED);
  const hear = (reply) => {
    // A site's own words are passed on, and must not be taken for our arithmetic.
    transportTo.mockReturnValue(answering(reply.replaceAll('NaN', 'nan'), truth));
    return follow((listener) => new Site(SPEC, OPTIONS, listener), ['a', 'b'], directory);
  };
  const { ends, troubles } = await hear(truth);
  expect([ends.map(({ exitCode }) => exitCode).sort(), troubles]).toEqual([[143, 3], []]);
  const replies = fc.oneof(
    {
      arbitrary: mutatedText(part).map((edited) => framed(whole.replace(part, () => edited))),
      weight: 5,
    },
    mutatedText(framed(whole)),
  );
  await forEachMutant(replies, 200, hear);
});

test("a partner's garbled answer is survived", async () => {
  const directory = scratch();
  const contacts = fixture('partner-1.json').filter(({ url }) => partnerRoute(url) === 'contacts');
  const truth = { ...contacts[0].answer, news: contacts.at(-2).answer.news };
  const answers = [];
  const reach = await mockPartner({ contacts: () => answers.shift() ?? truth, log: () => '' });
  const create = (listener) => new PartnerSite({ ...SPEC, reach }, OPTIONS, listener);
  await forEachMutant(mutatedJson(truth), 150, (answer) => {
    answers.push(answer);
    return follow(create, [truth.news[0].tag], directory);
  });
});
