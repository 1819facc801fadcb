// Starts the server at POCKET_IC_BIN through `@dfinity/pic`, and reports what it sees.
import { readFileSync } from "node:fs";
import { IcpFeaturesConfig, PocketIc, PocketIcServer } from "@dfinity/pic";
import { Principal } from "@icp-sdk/core/principal";

const given = JSON.parse(readFileSync(0, "utf8"));
const bytes = (hex) => new Uint8Array(Buffer.from(hex, "hex"));
const hex = (data) => Buffer.from(data).toString("hex");
const failure = (promise) => promise.then(() => "it succeeded", (error) => error.message);
const idlFactory = ({ IDL }) => {
  const headers = IDL.Vec(IDL.Record({ name: IDL.Text, value: IDL.Text }));
  const request = IDL.Record({ url: IDL.Text, method: IDL.Variant({ get: IDL.Null }), headers });
  return IDL.Service({ fetch: IDL.Func([request], [IDL.Record({ body: IDL.Vec(IDL.Nat8) })]) });
};
const seen = {};

const server = await PocketIcServer.start({ ttl: 120 });
try {
  const fresh = { state: { type: "new" } };
  const pic = await PocketIc.create(server.getUrl(), { nns: fresh, application: [fresh] });
  const sender = Principal.fromText(given.sender);
  const canisterId = await pic.createCanister({ sender });
  await pic.installCode({ canisterId, sender, wasm: bytes(given.wasm) });
  const update = async (method, arg) => hex(await pic.updateCall({ canisterId, method, arg }));
  const query = async (method) => hex(await pic.queryCall({ canisterId, method, sender }));

  seen.kinds = (await pic.getTopology()).map((subnet) => subnet.type);
  seen.caller = await query("caller");
  seen.controllers = (await pic.getControllers(canisterId)).map(String);
  const balance = await pic.getCyclesBalance(canisterId);
  seen.added = String(BigInt(await pic.addCycles(canisterId, 2n ** 70n)) - BigInt(balance));
  await pic.setStableMemory(canisterId, bytes("29"));
  seen.bumped = [await update("bump"), hex((await pic.getStableMemory(canisterId)).slice(0, 2))];
  seen.trap = await failure(update("fail", new TextEncoder().encode("oops")));

  await pic.setTime(1_700_000_000_000);
  await pic.tick();
  seen.time = await query("time");
  seen.past = await failure(pic.setTime(1_600_000_000_000));

  const headers = [{ name: "accept", value: "text/plain" }];
  const request = { url: "https://localhost/price", method: { get: null }, headers };
  const finish = await pic.createDeferredActor(idlFactory, canisterId).fetch(request);
  await pic.tick(2);
  const [outcall] = await pic.getPendingHttpsOutcalls();
  seen.outcall = [outcall.httpMethod, outcall.url, outcall.headers];
  const response = { type: "success", statusCode: 200, headers: [], body: bytes("2a") };
  await pic.mockPendingHttpsOutcall({ ...outcall, response });
  seen.fetched = hex((await finish()).body);

  const port = await pic.makeLive();
  seen.live = (await fetch(`http://127.0.0.1:${port}/api/v2/status`)).status;
  await pic.stopLive();
  await pic.tearDown();

  const icpFeatures = { icpToken: IcpFeaturesConfig.DefaultConfig };
  seen.refusal = await failure(PocketIc.create(server.getUrl(), { icpFeatures }));
} finally {
  await server.stop();
}
console.log(JSON.stringify(seen));
