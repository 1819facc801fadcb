// Usage: node compile.js MAIN.mo 32|64 > MODULE.wasm, with the `motoko` package on NODE_PATH.
const fs = require("node:fs");
const path = require("node:path");
const motoko = require("motoko");

const [main, width] = process.argv.slice(2);
for (const name of fs.readdirSync(__dirname).filter((name) => name.endsWith(".mo"))) {
  motoko.write(name, fs.readFileSync(path.join(__dirname, name), "utf8"));
}
motoko.compiler.gcFlags(width === "64" ? "enhancedOP" : "classicOP");
motoko.setPublicMetadata(["candid:service", "candid:args"]);
process.stdout.write(motoko.wasm(main, "ic").wasm);
