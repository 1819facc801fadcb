// What an app does with @icp-sdk/core, the same in Node and in a browser. It reports what it saw.
import { Actor, CanisterStatus, HttpAgent } from "@icp-sdk/core/agent";
import {
  DelegationChain,
  DelegationIdentity,
  ECDSAKeyIdentity,
  Ed25519KeyIdentity,
  WebAuthnIdentity,
} from "@icp-sdk/core/identity";
import { Secp256k1KeyIdentity } from "@icp-sdk/core/identity/secp256k1";
import { Principal } from "@icp-sdk/core/principal";

const tally = ({ IDL }) =>
  IDL.Service({
    add: IDL.Func([IDL.Nat64], [IDL.Nat64], []),
    whoami: IDL.Func([], [IDL.Principal], ["query"]),
    refuse: IDL.Func([], [], []),
  });

const failure = (promise) => promise.then(() => null, String);

async function delegated(from, targets) {
  const session = await ECDSAKeyIdentity.generate();
  const until = new Date(Date.now() + 600_000);
  const chain = await DelegationChain.create(from, session.getPublicKey(), until, { targets });
  return DelegationIdentity.fromDelegation(session, chain);
}

export async function tour({ host, canister, login, hasPasskey }) {
  const canisterId = Principal.fromText(canister);
  const connect = (options) =>
    HttpAgent.create({ host, shouldFetchRootKey: true, retryTimes: 0, ...options });
  const actor = async (options) =>
    Actor.createActor(tally, { canisterId, agent: await connect(options) });

  const identities = {
    ed25519: Ed25519KeyIdentity.generate(),
    secp256k1: Secp256k1KeyIdentity.generate(),
    p256: await ECDSAKeyIdentity.generate(),
    delegation: await delegated(Ed25519KeyIdentity.generate(), [canisterId]),
    canister: DelegationIdentity.fromDelegation(
      Ed25519KeyIdentity.fromSecretKey(Uint8Array.from(login.secret)),
      DelegationChain.fromJSON(login.chain),
    ),
  };
  if (hasPasskey) identities.passkey = await delegated(await WebAuthnIdentity.create());

  const senders = {};
  for (const [name, identity] of Object.entries(identities)) {
    const kv = await actor({ identity });
    await kv.add(1n);
    senders[name] = [identity.getPrincipal().toText(), (await kv.whoami()).toText()];
  }

  const agent = await connect();
  const paths = ["module_hash", "controllers", "candid", "subnet"];
  const status = await CanisterStatus.request({ canisterId, agent, paths });
  const elsewhere = await delegated(identities.ed25519, [Principal.anonymous()]);
  const trustingMainnet = await actor({ shouldFetchRootKey: false });
  return {
    senders,
    moduleHash: status.get("module_hash"),
    controllers: status.get("controllers").map(String),
    candid: status.get("candid"),
    subnet: status.get("subnet").subnetId,
    reject: await failure((await actor()).refuse()),
    otherTarget: await failure((await actor({ identity: elsewhere })).add(100n)),
    otherRootKey: await failure(trustingMainnet.add(0n)),
  };
}
