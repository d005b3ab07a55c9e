function churn(h) {
  for (let i = 0; i < 100000; i++) h = Math.imul(h, h) + i | 0;
  return h;
}
let sum = 0;
// A call site with many targets inlines none of them.
const targets = [churn, Math.abs, Math.sign, Math.floor, Math.ceil, Math.round];
for (let i = 0; i < 18000; i++) sum ^= targets[i % 6](i);
// V8 now has to drop the code that has inlined the old function.
Math.imul = () => 0;
import('node:fs').then(fs => {
  console.log(sum, fs.readdirSync('.').sort().join(), process.execArgv.join());
  console.log(process.env.NODE_OPTIONS, process.env.LD_PRELOAD);
  process.exitCode = 7;
});
