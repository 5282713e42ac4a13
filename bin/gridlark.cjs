#!/usr/bin/env node
// Scripts call `submit` in loops. Its own CommonJS build starts a fifth sooner than the modules do.
if (process.argv[2] === 'submit') require('../dist/submit/main.cjs');
else import('../dist/cli.js');
