// tsdown empties dist/, so the dashboard comes second.
import { build as buildProgram } from 'tsdown';
import { build as buildDashboard } from 'vite';

await buildProgram({ logLevel: 'error' });
await buildDashboard({ logLevel: 'warn' });
