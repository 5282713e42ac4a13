#!/usr/bin/env bash
# Installs the package outside the checkout, as a user would, and tries the command line, the
# dashboard and the typed library. It takes what `npm install` takes, by default a fresh tarball.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
project=$(mktemp -d)
broker=
trap '[[ -z $broker ]] || kill "$broker"; wait; rm -rf "$project"' EXIT

package=${1:-$project/$(cd "$checkout" && npm pack --silent --pack-destination "$project")}
cd "$project"
echo '{ "private": true, "type": "module" }' >package.json
npm install --no-audit --no-fund "$package" @types/node@20
export PATH=$project/node_modules/.bin:$PATH GRIDLARK_HOME=$project/home
unset GRIDLARK_URL GRIDLARK_TOKEN
# So that `gridlark init` asks no real cluster.
export SLURM_CONF=/dev/null
cp -r node_modules/gridlark/examples .

gridlark compare examples/replay/week.csv --grid examples/replay/grid.yaml --policies easy,edf --out results
grep -q '<svg' results/report.html
gridlark init
test -f "$(sed -n '1s/.*\$schema=//p' grid.yaml)"
test -f "$(gridlark snakemake profile)/config.yaml"

gridlark serve --grid grid.yaml >serve.log &
broker=$!
until grep -q listening serve.log; do kill -0 "$broker" && sleep 0.1 || exit; done
gridlark submit --wait -- echo hello
gridlark-cancel --help >/dev/null

cat >use.ts <<'TS'
import { equal, match } from 'node:assert/strict';
import { Client, readWorkload, simulate, type JobState } from 'gridlark';

const grid = { sites: [{ name: 'lab', pools: [{ name: 'big', cpus: 1024 }] }] };
const { jobs, summary } = simulate(readWorkload('examples/replay/week.csv'), { grid, policy: 'easy' });
equal(jobs.length, summary.jobs);
// @ts-expect-error This line compiles only if the package's types are missing.
summary.nonsense;

const state: JobState = (await new Client().job('1')).state;
equal(state, 'completed');

const url = process.argv[2];
const [, script = ''] = /<script[^>]* src="([^"]+)"/.exec(await (await fetch(url)).text()) ?? [];
match((await fetch(new URL(script, url))).headers.get('content-type') ?? '', /javascript/);
TS
"$checkout/node_modules/.bin/tsc" --strict --module nodenext --types node use.ts
node use.js "$(grep -om1 'http[^ ]*' serve.log)"
echo 'The installed package works.'
