/** The settings by which a Slurm partition gives a job more than it asks for. */
export interface GrantRules {
  /** A job holds whole cores or sockets, and pays for them. With `cpu` it holds whole cores, and pays for its CPUs. */
  readonly unit: 'cpu' | 'core' | 'socket';
  /** Whether the memory that a job is given is kept from other jobs. */
  readonly countsMemory: boolean;
  /** For a job that names none. Without it, a script gets all of a node's. */
  readonly defaultMemory?: Memory;
  /** What is asked for on behalf of a plain command, where it would get all. */
  readonly fairBytesPerCpu?: number;
  /** A job with more is given more CPUs. */
  readonly mostBytesPerCpu?: number;
  /** These four are for a job that does not say otherwise. */
  readonly bytesPerGpu?: number;
  readonly cpusPerGpu?: number;
  readonly threadsPerCore?: number;
  readonly tasksPerCore?: number;
}

export interface Memory {
  readonly per: 'cpu' | 'node';
  readonly bytes: number;
}

/** Those of one of the partitions that lead to a pool. */
export interface PartitionGrants extends GrantRules {
  readonly partition: string;
  /** Whether a job that names no partition may be sent there. */
  readonly isUsual: boolean;
}

/** What a batch script states that bears on those rules. */
export interface Stated {
  readonly memory?: 'all' | 'node' | 'cpu' | 'gpu';
  /** Whether it gives its CPUs for each task or GPU. */
  readonly cpus?: boolean;
  readonly threadsPerCore?: number;
  readonly tasksPerCore?: number;
  readonly partitions?: readonly string[];
}
