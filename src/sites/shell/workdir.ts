import { createHash } from 'node:crypto';
import { basename, posix, resolve } from 'node:path';
import type { SiteSpec } from '../../model/grid.ts';
import { outputParents } from '../files/outputs.ts';
import type { Launch, RemoteOptions } from '../site.ts';
import type { ShellAttempt } from './attempt.ts';
import { NOW, octal, quoteAll, sitePath } from './shell-text.ts';

const DEFAULT_WORKDIR = '.gridlark/jobs';
/** A record fills this many bytes from the start, and only its first line counts. */
const RECORD_BYTES = 512;
const RECORDS = {
  stage: 'login',
  began: '',
  ended: '',
  fault: '',
  outcome: '',
  identity: '',
  suspended: '',
};

/**
 * Scripts for the directories that attempts have at a site.
 *
 * An attempt's `claim` can be made once: as a directory by the job, or as a file by the broker, which
 * keeps the job from ever running. Nothing launches an attempt before its directory is known to
 * exist, and no launch makes one, so removing the directory also keeps the job from running.
 *
 * Records and logs are made with the directory, and records never change their size. So a quota that
 * fills later loses none, and NFS cannot cache that one is missing or short.
 */
export class Workdir {
  /** Keeps apart the brokers, and the sites, that share a work directory. */
  readonly namespace: string;
  /** The work directory as shell text, like every path here. */
  readonly root: string;
  /** The same, as a user would write it. */
  private readonly shown: string;

  constructor({ name, reach = {} }: SiteSpec, { probePath }: RemoteOptions) {
    const digest = createHash('sha256').update(`${basename(probePath)}/${name}`);
    this.namespace = digest.digest('hex').slice(0, 12);
    const { workdir = DEFAULT_WORKDIR, ssh, directory = '.' } = reach;
    const inHome = ssh !== undefined || workdir.startsWith('~/');
    this.shown = inHome ? workdir : resolve(directory, workdir);
    this.root = sitePath(this.shown);
  }

  keyOf(tag: string): string {
    return `${this.namespace}-${tag.replace(/[^A-Za-z\d-]/g, (odd) => `_${odd.charCodeAt(0)}_`)}`;
  }

  path(key: string): string {
    return `${this.root}/${key}`;
  }

  /** A path for a message. `home` is the account's. */
  show(name: string, home = '~'): string {
    const inHome = !posix.isAbsolute(this.shown);
    return posix.join(inHome ? home : '', this.shown.replace(/^~(\/|$)/, ''), name);
  }

  /** Where an attempt's directory is put together, so that it appears whole. */
  temporaryPath(key: string): string {
    return `${this.path(key)}.new`;
  }

  /** @param scripts are by name, each as one word of shell text. */
  prepare(key: string, launch: Launch, scripts: Readonly<Record<string, string>>): string {
    const parents = launch.files && outputParents(launch.files).map((path) => `./${path}`);
    const steps = [
      `n=${this.temporaryPath(key)}`,
      '(umask 077; mkdir -p "$n")',
      ...(launch.umask === undefined ? [] : [`umask ${octal(launch.umask)}`]),
      ...(parents
        ? [`mkdir -p "$n/work"`, `(cd "$n/work"; mkdir -p . ${quoteAll(parents)} || :)`]
        : []),
      'umask 077',
      ...Object.entries(scripts).map(([name, word]) => `printf %s ${word} >"$n/${name}"`),
      ...Object.entries(RECORDS).map(
        ([name, line]) =>
          `printf '%s\\n%${RECORD_BYTES - 1 - line.length}s' '${line}' '' >"$n/${name}"`,
      ),
      'true >"$n/out" 2>"$n/err"',
      `mv "$n" ${this.path(key)}`,
    ];
    return `[ -d ${this.path(key)} ] || (${steps.join(' &&\n')}) || exit`;
  }

  /** Takes the claim unless the job has it, and makes a `stop` file if the job is to stop. */
  revoke({ key, recovered, startedMs, stopping }: ShellAttempt): string {
    const d = this.path(key);
    const make = recovered && startedMs === undefined ? `mkdir -p ${d};` : '';
    const stop = stopping ? `true >${d}/stop;` : '';
    // A second name for a file needs no room.
    const claim = `set -C; true >${d}/claim || [ -e ${d}/claim ] || ln ${d}/run ${d}/claim`;
    return `(umask 077; ${make} ${stop} ${claim}) 2>/dev/null`;
  }

  /** Renames a directory, if it can, so that polls skip it, and prints its name. */
  keep(key: string): string {
    const kept = this.path(`kept-${key}`);
    return `mv ${this.path(key)} ${kept} 2>/dev/null
if [ -d ${kept} ]; then printf kept-${key}; else printf ${key}; fi`;
  }

  /** Undoes `keep`, for a broker that stopped before it had recorded the attempt's end. */
  restore(key: string): string {
    const kept = this.path(`kept-${key}`);
    return `[ ! -d ${kept} ] || mv ${kept} ${this.path(key)}`;
  }

  /** Removes an attempt's directory. It is renamed first, because a job could claim a directory that was half removed. */
  remove(tag: string): string {
    return `d=${this.path(this.keyOf(tag))}
[ ! -d "$d" ] || mv "$d" "$d.$$" || exit
rm -rf "$d".* 2>/dev/null || { chmod -R u+rwx "$d".*; rm -rf "$d".*; } || :`;
  }

  /**
   * Prints every attempt's records. The latest is read first, so that whatever came before it is there too.
   * Each is opened, which makes NFS ask its server.
   */
  list(): string {
    return `record() { line=; read -r line <"$d/$1" || line=; } 2>/dev/null
for d in ${this.path(this.namespace)}-*; do
  case \${d##*/} in *[.*]*) continue ;; esac
  printf 'attempt %s' "\${d##*/}"
  for name in ended stage began ticket; do record $name; printf '|%s' "$line"; done
  if [ -d "$d/claim" ]; then printf '|job'; elif [ -e "$d/claim" ]; then printf '|broker'; else printf '|nobody'; fi
  for name in out err; do [ ! -s "$d/$name" ] || printf '|%s' $name; done
  echo
  for name in fault outcome identity suspended; do
    record $name
    [ -z "$line" ] || printf '%s %s %s\\n' $name "\${d##*/}" "$line"
  done
done
printf 'home %s\\n' "$HOME"
echo "now $(${NOW})"`;
  }
}
