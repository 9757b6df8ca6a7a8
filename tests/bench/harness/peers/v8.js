// Does one job of the harness with V8. See `Job` for the protocol.

const fs = require("node:fs");

/** @type {(key: string) => number} */
const kibibytes = (key) =>
  Number(fs.readFileSync("/proc/self/status", "utf8").match(new RegExp(`${key}:\\s*(\\d+)`))[1]);

/** @type {() => [number, number]} CPU and wall seconds. */
function clocks() {
  const { user, system } = process.cpuUsage();
  return [(user + system) / 1e6, performance.now() / 1e3];
}

const settings = Object.fromEntries(process.argv.slice(1).map((text) => text.split(/=(.*)/s)));
const idle = kibibytes("VmRSS");
const code = fs.readFileSync(settings.module);
let start = clocks();
const compiled = new WebAssembly.Module(code);
if (settings.action === "run") {
  start = clocks();
  fs.writeSync(1, `${new WebAssembly.Instance(compiled).exports[settings.invoke]()}\n`);
}
const [cpu, wall] = clocks().map((seconds, index) => seconds - start[index]);
fs.writeSync(2, `\n${cpu} ${wall} ${idle} ${kibibytes("VmHWM")} 0\n`);
