import { statfsSync } from 'node:fs';

/** Network file systems, by the number that Linux's `statfs` gives. Other systems have no fixed numbers. */
const NETWORK_TYPES = new Map([
  [0x6969, 'NFS'],
  [0x517b, 'SMB'],
  [0xfe534d42, 'SMB'],
  [0xff534d42, 'CIFS'],
  [0x0bd00bd0, 'Lustre'],
  [0x47504653, 'GPFS'],
  [0x19830326, 'BeeGFS'],
  [0x00c36400, 'CephFS'],
  [0xaad7aaea, 'PanFS'],
  [0x5346414f, 'AFS'],
  [0x6b414653, 'AFS'],
  [0x01161970, 'GFS2'],
  [0x7461636f, 'OCFS2'],
  [0x01021997, '9P'],
]);
/** FUSE is used by sshfs and GlusterFS, but also by some local file systems. */
const FUSE = 0x65735546;

/** A warning, if a broker's home is on a network file system. */
export function networkWarning(home: string): string | undefined {
  const type = Number(BigInt.asUintN(32, statfsSync(home, { bigint: true }).type));
  const name = NETWORK_TYPES.get(type);
  if (!name && type !== FUSE) return undefined;
  const where = name
    ? `${name}, a network file system`
    : 'FUSE, which may be a network file system';
  return `the home ${home} is on ${where}, where a failed lock or a second host can damage the database; set GRIDLARK_HOME to a directory on a local disk`;
}
