// Compiles 3,000 small functions, and keeps the runtime's own code busy with their results.
const vm = require('vm'), zlib = require('zlib'), util = require('util');
for (let n = 0; n < 3000; n++) {
  const make = vm.runInThisContext(
    `(x => { let a = []; for (let i = 0; i < 300; i++) a.push({k${n}: x + i, s: 'v' + i}); return a })`);
  const sorted = make(n).sort((p, q) => p.s.localeCompare(q.s));
  JSON.parse(zlib.inflateSync(zlib.deflateSync(JSON.stringify(sorted))));
  util.inspect(make(n).slice(0, 9));
}
