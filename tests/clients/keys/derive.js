// Derives public keys offline, from the master keys that DFINITY's library has for PocketIC.

import { readFileSync } from "node:fs";
import { ecdsa, schnorr } from "@dfinity/ic-pub-key";

const schemes = {
  secp256k1: ecdsa.secp256k1,
  bip340secp256k1: schnorr.bip340secp256k1,
  ed25519: schnorr.ed25519,
};

const derived = JSON.parse(readFileSync(0)).map(({ scheme, name, path }) => {
  const { DerivationPath, PublicKeyWithChainCode } = schemes[scheme];
  const steps = new DerivationPath(path.map((step) => Uint8Array.from(Buffer.from(step, "hex"))));
  const key = PublicKeyWithChainCode.forPocketIcKey(name).deriveSubkeyWithChainCode(steps);
  return [key.public_key.toHex(), key.chain_code.toHex()];
});
console.log(JSON.stringify(derived));
