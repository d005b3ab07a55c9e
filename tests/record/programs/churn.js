function churn(h) {
  for (let i = 0; i < 100000; i++) h = Math.imul(h, h) + i | 0;
  return h;
}
let sum = 0;
for (let i = 0; i < 3000; i++) sum ^= [i].map(churn)[0];
import('node:fs').then(fs => {
  console.log(sum, fs.readdirSync('.').sort().join(), process.execArgv.join());
  console.log(process.env.NODE_OPTIONS, process.env.LD_PRELOAD);
  process.exitCode = 7;
});
