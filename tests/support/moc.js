// `moc`'s command line over the compiler in npm's `motoko` package, which has none of its own.
const fs = require("node:fs");
const path = require("node:path");
const motoko = require("motoko");

function copyIn(folder) {
  for (const name of fs.readdirSync(folder, { recursive: true })) {
    const file = path.resolve(folder, name);
    if (/\.(mo|did)$/.test(file)) motoko.write(file, fs.readFileSync(file, "utf8"));
  }
  return path.resolve(folder);
}

const words = process.argv.slice(2);
const [aliases, exposed] = [{}, []];
let main, output, interfaces;
const flags = {
  "-c": () => {},
  "-o": (file) => (output = file),
  "--actor-idl": (folder) => (interfaces = copyIn(folder)),
  "--actor-alias": (name, id) => (aliases[name] = id),
  "--public-metadata": (name) => exposed.push(name),
  "--package": (name, folder) => motoko.usePackage(name, copyIn(folder)),
  "--enhanced-orthogonal-persistence": () => motoko.compiler.gcFlags("enhancedOP"),
};
motoko.compiler.gcFlags("classicOP");
while (words.length) {
  const word = words.shift();
  if (word.startsWith("-")) flags[word](...words.splice(0, flags[word].length));
  else main = path.resolve(word);
}
copyIn(path.dirname(main));
motoko.setAliases(interfaces, aliases);
motoko.setPublicMetadata(exposed);
try {
  fs.writeFileSync(output, motoko.wasm(main, "ic").wasm);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
