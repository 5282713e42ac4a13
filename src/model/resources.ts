export interface Resources {
  readonly cpus: number;
  readonly memoryBytes: number;
  readonly gpus: number;
}

/** A running count of resources. */
export interface Tally {
  cpus: number;
  memoryBytes: number;
  gpus: number;
}

export function tallyOf({ cpus, memoryBytes, gpus }: Resources): Tally {
  return { cpus, memoryBytes, gpus };
}

export function fitsWithin(need: Resources, room: Resources): boolean {
  return need.cpus <= room.cpus && need.memoryBytes <= room.memoryBytes && need.gpus <= room.gpus;
}

export function credit(tally: Tally, amount: Resources): void {
  tally.cpus += amount.cpus;
  tally.memoryBytes += amount.memoryBytes;
  tally.gpus += amount.gpus;
}

export function debit(tally: Tally, amount: Resources): void {
  tally.cpus -= amount.cpus;
  tally.memoryBytes -= amount.memoryBytes;
  tally.gpus -= amount.gpus;
}
