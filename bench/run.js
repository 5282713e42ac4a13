// Takes the figures in docs/performance.md: all of them, or those named after `npm run bench --`.
const BENCHMARKS = ['replay', 'auto', 'policies', 'plan', 'dashboard'];

const asked = process.argv.slice(2);
for (const name of asked.length > 0 ? asked : BENCHMARKS) {
  if (!BENCHMARKS.includes(name)) throw new Error(`Choose from: ${BENCHMARKS.join(', ')}`);
  console.log(`\n${name}\n`);
  await (await import(`./${name}.js`)).default();
}
