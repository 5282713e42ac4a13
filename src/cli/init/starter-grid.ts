import { fileURLToPath } from 'node:url';
import { MEBIBYTE } from '../../model/units.ts';
import type { Surroundings } from './surroundings.ts';

/** A grid file that works as it stands, with examples of what to add. */
export function starterGrid(found: Surroundings): string {
  const schema = fileURLToPath(new URL('../schemas/grid.json', import.meta.url));
  const parts = [machine(found), cluster(found), examples(found)].filter(Boolean);
  return `# yaml-language-server: $schema=${schema}
# The sites that Gridlark may use. "gridlark doctor --grid FILE" checks each with a tiny job.
sites:
${parts.join('\n\n')}
`;
}

function machine({
  machine: { cpus, memoryBytes = 0, gpus = 0 },
  partitions,
}: Surroundings): string {
  const caution = partitions.length > 0 ? " Remove it if it is a cluster's login node." : '';
  return `  # This machine.${caution}
  - name: local
    pools:
      - name: local
        cpus: ${cpus} # lower this to keep some for yourself
        memory: ${Math.floor(memoryBytes / MEBIBYTE)}M
        gpus: ${gpus}`;
}

function cluster({ partitions, slurmConf }: Surroundings): string {
  if (partitions.length === 0) return '';
  const env = slurmConf ? `\n    env: { SLURM_CONF: ${JSON.stringify(slurmConf)} }` : '';
  return `  # The Slurm on this machine. Its partitions (${partitions.join(', ')}) are discovered.
  - name: slurm
    kind: slurm${env}
    # account: my-project`;
}

function examples({ sshHosts }: Surroundings): string {
  const known =
    sshHosts.length > 0 ? `\n  # Your SSH configuration names: ${sshHosts.join(', ')}.` : '';
  return `  # A cluster that you reach over SSH. For a plain machine, use "kind: ssh" and no account.${known}
  # - name: campus
  #   kind: slurm
  #   ssh: login.example.org
  #   account: my-project
  #   price: 0.02 # for a CPU-hour
  #   setup: module load python # runs before each job
  #   shares: [{ here: /mnt/campus, there: /scratch/me }] # elsewhere, jobs need --input and --output

  # Another Gridlark broker, whose owner has made you a member.
  # - { name: partner, kind: peer, url: "https://grid.example.org", tokenFile: partner.token }`;
}
