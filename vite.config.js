import { defineConfig } from 'vite';

export default defineConfig({
  root: 'src/web',
  // A proxy may put the broker under any path.
  base: './',
  build: {
    outDir: '../../dist/web',
    emptyOutDir: true,
    // The content security policy allows no data: URL.
    assetsInlineLimit: 0,
    // One script, so that an open page never fetches code from whoever has the port by then.
    chunkSizeWarningLimit: 1000,
    reportCompressedSize: false,
    license: { fileName: 'licenses.md' },
  },
});
