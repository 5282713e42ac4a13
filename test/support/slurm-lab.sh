#!/usr/bin/env bash
# A throwaway Slurm cluster on loopback. It needs no systemd, cgroups or root.
#
#   slurm-lab.sh start DIR NAME CONTROLLER_PORT SLURMDBD_PORT DATABASE_PORT
#   slurm-lab.sh stop DIR                  cancels its jobs and stops its daemons
#   SLURM_CONF=DIR/slurm.conf sinfo        talks to it
#
# LAB_CONF holds the nodes, the partitions and any other lines for slurm.conf, and LAB_GRES is gres.conf.
# With LAB_ACCT=1 the cluster keeps accounts.
# Keep DIR short and free of spaces: it holds a Unix socket.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
me=$(id -un) host=$(hostname -s)

die() { echo "slurm-lab: $*" >&2; exit 1; }

wait_for() { # what, command...
  local what=$1 end=$((SECONDS + 40)); shift
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < end)) || die "timed out waiting for $what"
    sleep 0.2
  done
}
listening() { [[ -n $(ss -Hltn "sport = :$1") ]]; }
nodes_idle() { [[ $(timeout 5 sinfo -a -h -o %T | sort -u) == idle ]]; }
node_names() { sed -n 's/^NodeName=\([^ ]*\).*/\1/p' "$SLURM_CONF"; }
loopback_only() {
  ! ss -Hltn "sport = :$1" | awk '{print $4}' | grep -qv '^127\.' || die "port $1 is not bound to loopback"
}

# A pid counts as ours only if that process carries this cluster's marker (pids get reused).
ours() { grep -qzxF "SLURM_LAB=$2" "/proc/$1/environ" 2>/dev/null; }
running() { [[ -s $1/run/$2.pid ]] && ours "$(<"$1/run/$2.pid")" "$1"; }

stop_daemon() { # directory, daemon
  running "$1" "$2" || return 0
  local pid i; pid=$(<"$1/run/$2.pid")
  kill "$pid" 2>/dev/null || true
  for ((i = 0; i < 150; i++)); do ours "$pid" "$1" || break; sleep 0.1; done
  if ours "$pid" "$1"; then kill -9 "$pid" || true; fi
  rm -f "$1/run/$2.pid"
}

stop_cluster() {
  local d=$1 i daemon
  export SLURM_CONF=$d/slurm.conf
  if running "$d" slurmctld; then # jobs outlive slurmd, so end them first
    kill -CONT "$(<"$d/run/slurmctld.pid")"
    timeout 10 squeue -a -h -o %F | sort -u | xargs -r timeout 20 scancel || true
    for ((i = 0; i < 50; i++)); do [[ -n $(timeout 5 squeue -a -h) ]] || break; sleep 0.2; done
  fi
  for daemon in $(node_names) slurmctld slurmdbd mariadbd munged; do stop_daemon "$d" "$daemon"; done
}

start_accounting() { # directory, slurmdbd port, database port
  local d=$1 pass; pass=$(od -An -N12 -tx1 /dev/urandom | tr -d ' \n')
  [[ -d $d/db/mysql ]] || mariadb-install-db --no-defaults --datadir="$d/db" --user="$me" \
    --skip-test-db --innodb-log-file-size=8M >"$d/log/db-install.log" 2>&1
  mariadbd --no-defaults --datadir="$d/db" --user="$me" --bind-address=127.0.0.1 --port="$3" \
    --socket="$d/run/db.sock" --pid-file="$d/run/mariadbd.pid" --skip-name-resolve \
    --innodb-log-file-size=8M --innodb-flush-log-at-trx-commit=0 </dev/null >"$d/log/db.log" 2>&1 &
  wait_for "MariaDB (see $d/log)" mariadb --no-defaults -S "$d/run/db.sock" -u "$me" -e 'select 1'
  mariadb --no-defaults -S "$d/run/db.sock" -u "$me" -e \
    "create or replace user slurm@'127.0.0.1' identified by '$pass'; grant all on slurm_acct_db.* to slurm@'127.0.0.1'"
  (umask 077; cat >"$d/slurmdbd.conf") <<CONF
AuthType=auth/munge
AuthInfo=socket=$d/run/munge.sock
CommunicationParameters=NoInAddrAny
DbdHost=localhost
DbdAddr=127.0.0.1
DbdPort=$2
SlurmUser=$me
PidFile=$d/run/slurmdbd.pid
LogFile=$d/log/slurmdbd.log
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort=$3
StorageUser=slurm
StoragePass=$pass
CONF
  cat >>"$d/slurm.conf" <<CONF
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort=$2
AccountingStoragePass=$d/run/munge.sock
AccountingStoreFlags=job_comment
JobAcctGatherType=jobacct_gather/linux
CONF
  slurmdbd
  wait_for "slurmdbd (see $d/log)" listening "$2"
  loopback_only "$2"
}

start_cluster() { # directory, name, controller port, slurmdbd port, database port
  local d=$1 name=$2 port=$3 node node_port
  mkdir -p "$d"/{run,log,state,spool}
  export SLURM_CONF=$d/slurm.conf SLURM_LAB=$d

  [[ -f $d/munge.key ]] || (umask 077; head -c 128 /dev/urandom >"$d/munge.key")
  munged --socket="$d/run/munge.sock" --key-file="$d/munge.key" --pid-file="$d/run/munged.pid" \
    --log-file="$d/log/munged.log" --seed-file="$d/run/munged.seed" --origin=127.0.0.1

  # Newer Slurm loads a cgroup plugin even when nothing uses it.
  if (($(slurmd -V | grep -oE "[0-9]+" | head -1) >= 24)); then echo CgroupPlugin=disabled >"$d/cgroup.conf"; fi
  [[ -z ${LAB_GRES:-} ]] || echo "$LAB_GRES" >"$d/gres.conf"
  cat >"$SLURM_CONF" <<CONF
ClusterName=$name
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=$port
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$me
SlurmdUser=$me
AuthType=auth/munge
CredType=cred/munge
AuthInfo=socket=$d/run/munge.sock
StateSaveLocation=$d/state
SlurmdSpoolDir=$d/spool/%n
SlurmctldPidFile=$d/run/slurmctld.pid
SlurmdPidFile=$d/run/%n.pid
SlurmctldLogFile=$d/log/slurmctld.log
SlurmdLogFile=$d/log/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=2
MessageTimeout=5
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
${LAB_GRES:+GresTypes=gpu}
$LAB_CONF
CONF
  [[ -z ${LAB_ACCT:-} ]] || start_accounting "$d" "$4" "$5"
  slurmctld
  wait_for "slurmctld (see $d/log)" listening "$port"
  loopback_only "$port"
  for node in $(node_names); do mkdir -p "$d/spool/$node"; slurmd -N "$node"; done
  wait_for "$name's nodes (see $d/log)" nodes_idle
  for node_port in $(grep -oP '^NodeName=.* Port=\K\d+' "$SLURM_CONF"); do loopback_only "$node_port"; done
}

case "${1:-} $#" in
'start 6')
  # With NoInAddrAny, Slurm binds to whatever the host name resolves to.
  [[ $(getent ahostsv4 "$(hostname)" | awk 'NR == 1 {print $1}') == 127.0.0.1 ]] ||
    die "the host name must resolve to 127.0.0.1 (or run this under: unshare --uts, then hostname localhost)"
  dir=$2
  trap 'stop_cluster "$dir"' EXIT
  start_cluster "${@:2}"
  trap - EXIT ;;
'stop 2') stop_cluster "$2" ;;
*) die "usage: slurm-lab.sh start DIR NAME CONTROLLER_PORT SLURMDBD_PORT DATABASE_PORT | stop DIR" ;;
esac
