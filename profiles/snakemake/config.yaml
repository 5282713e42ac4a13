# For Snakemake 8 or later, with snakemake-executor-plugin-cluster-generic:
#   snakemake --profile "$(gridlark snakemake profile)"
executor: cluster-generic
cluster-generic-submit-cmd: gridlark snakemake submit
cluster-generic-status-cmd: gridlark snakemake status
cluster-generic-cancel-cmd: gridlark-cancel
jobs: 100
latency-wait: 30
