#!/usr/bin/env bash
# A throwaway Slurm cluster of one node, on loopback. It needs no systemd, cgroups or root.
#
#   slurm-lab.sh start DIR NAME CONTROLLER_PORT NODE_PORT
#   slurm-lab.sh stop DIR                  cancels its jobs and stops its daemons
#   SLURM_CONF=DIR/slurm.conf sinfo        talks to it
#
# LAB_CPUS is how many CPUs the node claims (8), and LAB_CONF holds more lines for slurm.conf.
# With LAB_GPU=1 the node claims one GPU.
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
node_idle() { [[ $(timeout 5 sinfo -h -p main -o %T) == idle ]]; }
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
    timeout 10 squeue -h -o %F | sort -u | xargs -r timeout 20 scancel || true
    for ((i = 0; i < 50; i++)); do [[ -n $(timeout 5 squeue -h) ]] || break; sleep 0.2; done
  fi
  for daemon in slurmd slurmctld munged; do stop_daemon "$d" $daemon; done
}

start_cluster() { # directory, name, controller port, node port
  local d=$1 name=$2 port=$3 node_port=$4
  mkdir -p "$d"/{run,log,state,spool}
  export SLURM_CONF=$d/slurm.conf SLURM_LAB=$d

  [[ -f $d/munge.key ]] || (umask 077; head -c 128 /dev/urandom >"$d/munge.key")
  munged --socket="$d/run/munge.sock" --key-file="$d/munge.key" --pid-file="$d/run/munged.pid" \
    --log-file="$d/log/munged.log" --seed-file="$d/run/munged.seed" --origin=127.0.0.1

  # Newer Slurm loads a cgroup plugin even when nothing uses it.
  if (($(slurmd -V | grep -oE "[0-9]+" | head -1) >= 24)); then echo CgroupPlugin=disabled >"$d/cgroup.conf"; fi
  [[ -z ${LAB_GPU:-} ]] || echo 'Name=gpu Type=fake File=/dev/null' >"$d/gres.conf"
  cat >"$SLURM_CONF" <<CONF
ClusterName=$name
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=$port
SlurmdPort=$node_port
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$me
SlurmdUser=$me
AuthType=auth/munge
CredType=cred/munge
AuthInfo=socket=$d/run/munge.sock
StateSaveLocation=$d/state
SlurmdSpoolDir=$d/spool
SlurmctldPidFile=$d/run/slurmctld.pid
SlurmdPidFile=$d/run/slurmd.pid
SlurmctldLogFile=$d/log/slurmctld.log
SlurmdLogFile=$d/log/slurmd.log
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
NodeName=$name-n1 NodeHostname=$host NodeAddr=127.0.0.1 CPUs=${LAB_CPUS:-8} RealMemory=16000 ${LAB_GPU:+Gres=gpu:fake:1}
${LAB_GPU:+GresTypes=gpu}
PartitionName=main Nodes=ALL Default=YES MaxTime=1-00:00:00 State=UP
PartitionName=short Nodes=ALL MaxTime=10 State=UP
${LAB_CONF:-}
CONF
  slurmctld
  wait_for "slurmctld (see $d/log)" listening "$port"
  loopback_only "$port"
  slurmd -N "$name-n1"
  wait_for "$name's node (see $d/log)" node_idle
  loopback_only "$node_port"
}

case "${1:-} $#" in
'start 5')
  # With NoInAddrAny, Slurm binds to whatever the host name resolves to.
  [[ $(getent ahostsv4 "$(hostname)" | awk 'NR == 1 {print $1}') == 127.0.0.1 ]] ||
    die "the host name must resolve to 127.0.0.1 (or run this under: unshare --uts, then hostname localhost)"
  dir=$2
  trap 'stop_cluster "$dir"' EXIT
  start_cluster "${@:2}"
  trap - EXIT ;;
'stop 2') stop_cluster "$2" ;;
*) die "usage: slurm-lab.sh start DIR NAME CONTROLLER_PORT NODE_PORT | stop DIR" ;;
esac
