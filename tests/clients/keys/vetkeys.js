// Decrypts and verifies vetKeys, under public keys that DFINITY's library derives offline.

import { readFileSync } from "node:fs";
import { EncryptedVetKey, MasterPublicKey, TransportSecretKey } from "@dfinity/vetkeys";

const bytes = (text) => Uint8Array.from(Buffer.from(text, "hex"));
const hex = (data) => Buffer.from(data).toString("hex");

function open({ master, canister, context, input, secret, encrypted }) {
  const key = MasterPublicKey.deserialize(bytes(master))
    .deriveCanisterKey(bytes(canister))
    .deriveSubKey(bytes(context));
  const transport = TransportSecretKey.deserialize(bytes(secret));
  const sealed = EncryptedVetKey.deserialize(bytes(encrypted));
  const opened = { public_key: hex(key.publicKeyBytes()), vetkey: null };
  try {
    opened.vetkey = hex(sealed.decryptAndVerify(transport, key, bytes(input)).serialize());
  } catch (error) {
    opened.error = error.message;
  }
  return opened;
}

console.log(JSON.stringify(JSON.parse(readFileSync(0)).map(open)));
