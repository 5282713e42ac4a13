import { createHash } from 'node:crypto';
import { basename, posix, resolve } from 'node:path';
import type { SiteSpec } from '../../model/grid.ts';
import type { RemoteOptions } from '../site.ts';
import type { Attempt } from './attempt.ts';
import { NOW, quote, quoteAll, sitePath } from './shell-text.ts';

const DEFAULT_WORKDIR = '.gridlark/jobs';

/**
 * Scripts for the directories that attempts have at a site.
 *
 * An attempt's `claim` can be made once: as a directory by the job, or as a file by the broker, which
 * keeps the job from ever running. Nothing launches an attempt before its directory is known to
 * exist, and no launch makes one, so a directory that has been removed is as final as a claim.
 */
export class Workdir {
  /** Keeps apart the brokers, and the sites, that share a work directory. */
  readonly namespace: string;
  /** As shell text, like every path here. */
  readonly root: string;

  constructor({ name, reach = {} }: SiteSpec, { probePath }: RemoteOptions) {
    const digest = createHash('sha256').update(`${basename(probePath)}/${name}`);
    this.namespace = digest.digest('hex').slice(0, 12);
    const { workdir = DEFAULT_WORKDIR, ssh, directory = '.' } = reach;
    const inHome = ssh !== undefined || workdir.startsWith('~/');
    this.root = sitePath(inHome ? workdir : resolve(directory, workdir));
  }

  keyOf(tag: string): string {
    return `${this.namespace}-${tag.replace(/[^A-Za-z\d-]/g, (odd) => `_${odd.charCodeAt(0)}_`)}`;
  }

  path(key: string): string {
    return `${this.root}/${key}`;
  }

  /** Where an attempt's directory is put together, so that it appears whole. */
  draft(key: string): string {
    return `${this.path(key)}.new`;
  }

  prepare({ key, launch }: Attempt, scripts: Readonly<Record<string, string>>): string {
    const parents = launch.files?.outputs.map((path) => `./${posix.dirname(path)}`);
    const steps = [
      `n=${this.draft(key)}`,
      '(umask 077; mkdir -p "$n")',
      ...(parents
        ? [`mkdir -p "$n/work"`, `(cd "$n/work"; mkdir -p . ${quoteAll(parents)} || :)`]
        : []),
      'umask 077',
      ...Object.entries(scripts).map(([name, text]) => `printf %s ${quote(text)} >"$n/${name}"`),
      `mv "$n" ${this.path(key)}`,
    ];
    return `[ -d ${this.path(key)} ] || (${steps.join(' &&\n')}) || exit`;
  }

  /** Takes the claim unless the job has it, and leaves word if the job is to stop. */
  revoke({ key, recovered, startedMs, stopping }: Attempt): string {
    const d = this.path(key);
    const make = recovered && startedMs === undefined ? `mkdir -p ${d};` : '';
    const stop = stopping ? `true >${d}/stop;` : '';
    return `(umask 077; ${make} ${stop} set -C; true >${d}/claim) 2>/dev/null`;
  }

  /** Renames first: a job could claim a directory that was half removed. */
  remove(key: string): string {
    return `d=${this.path(key)}
[ ! -d "$d" ] || mv "$d" "$d.$$" || exit
rm -rf "$d".* 2>/dev/null || { chmod -R u+rwx "$d".*; rm -rf "$d".*; } || :`;
  }

  /** Reads the latest record first, so that whatever came before it is there too. */
  list(): string {
    return `for d in ${this.path(this.namespace)}-*; do
  case \${d##*/} in *[.*]*) continue ;; esac
  printf 'attempt %s' "\${d##*/}"
  for name in ended stage began ticket; do
    line=
    [ ! -s "$d/$name" ] || read -r line <"$d/$name" || line=
    printf '|%s' "$line"
  done
  if [ -d "$d/claim" ]; then printf '|job'; elif [ -e "$d/claim" ]; then printf '|broker'; else printf '|nobody'; fi
  for name in out err; do [ ! -s "$d/$name" ] || printf '|%s' $name; done
  echo
done
echo "now $(${NOW})"`;
  }
}
