//! `pocket_ic SCENARIO` drives the server at `POCKET_IC_BIN` through the `pocket-ic` crate.
//! The working folder has the module of tests/pic/probe.wat, and an argument for its `fetch`.

use std::time::Duration;
use std::{env, fs};

use candid::{CandidType, Decode, Deserialize, Principal};
use pocket_ic::common::rest::{
    BlobCompression, CanisterHttpMethod, CanisterHttpReject, CanisterHttpReply,
    CanisterHttpResponse, IcpFeatures, IcpFeaturesConfig, MockCanisterHttpResponse, RawSenderInfo,
};
use pocket_ic::{
    ErrorCode, IngressStatusResult, PocketIc, PocketIcBuilder, PocketIcState, RejectCode,
    RejectResponse, StartServerParams, Time,
};

const ANYONE: Principal = Principal::anonymous();
const ALICE: Principal = Principal::from_slice(b"alice");

fn main() {
    match env::args().nth(1).expect("a scenario").as_str() {
        "start" => start(),
        "calls" => calls(),
        "time" => time(),
        "subnets" => subnets(),
        "state" => state(),
        "snapshots" => snapshots(),
        "sender_info" => sender_info(),
        "outcalls" => outcalls(),
        "live" => live(),
        "icp_token" => icp_token(),
        "delete_subnet" => delete_subnet(),
        other => panic!("there is no scenario {other}"),
    }
}

fn install(pic: &PocketIc, canister: Principal) -> Principal {
    pic.install_canister(canister, fs::read("probe.wasm").unwrap(), vec![], None);
    canister
}

fn with_probe(builder: PocketIcBuilder) -> (PocketIc, Principal) {
    let pic = builder.with_application_subnet().build();
    let probe = install(&pic, pic.create_canister());
    (pic, probe)
}

fn bump(pic: &PocketIc, probe: Principal) -> u8 {
    pic.update_call(probe, ANYONE, "bump", vec![]).unwrap()[0]
}

fn seen_time(pic: &PocketIc, probe: Principal) -> Time {
    let reply = pic.query_call(probe, ANYONE, "time", vec![]).unwrap();
    Time::from_nanos_since_unix_epoch(u64::from_le_bytes(reply.try_into().unwrap()))
}

fn start() {
    let [ttl, hard_ttl] = [120, 600].map(|seconds| Some(Duration::from_secs(seconds)));
    let starting =
        pocket_ic::start_server(StartServerParams { ttl, hard_ttl, ..Default::default() });
    let (mut server, url) = tokio::runtime::Runtime::new().unwrap().block_on(starting);
    let (pic, probe) = with_probe(PocketIcBuilder::new().with_server_url(url));
    assert_eq!(bump(&pic, probe), 1);
    drop(pic);
    server.kill().unwrap();
    server.wait().unwrap();
}

fn calls() {
    let (pic, probe) = with_probe(PocketIcBuilder::new());
    assert_eq!(pic.get_controllers(probe), [ANYONE]);
    assert_eq!(pic.query_call(probe, ALICE, "caller", vec![]).unwrap(), b"alice");

    let message = pic.submit_call(probe, ALICE, "bump", vec![]).unwrap();
    let before = pic.cycle_balance(probe);
    assert_eq!(pic.add_cycles(probe, 1 << 70), before + (1 << 70));
    assert!(pic.ingress_status(message.clone()).is_none());
    assert_eq!(pic.await_call(message.clone()).unwrap(), [1]);
    assert!(matches!(pic.ingress_status_as(message, ANYONE), IngressStatusResult::Forbidden(_)));

    pic.set_stable_memory(probe, vec![41], BlobCompression::NoCompression);
    assert_eq!(bump(&pic, probe), 42);
    assert_eq!(pic.get_stable_memory(probe)[..2], [42, 0]);

    let trap = pic.update_call(probe, ANYONE, "fail", b"oops".into()).unwrap_err();
    assert_eq!(trap.reject_code, RejectCode::CanisterError);
    assert_eq!((trap.error_code, trap.certified), (ErrorCode::CanisterCalledTrap, true));
    pic.update_call(probe, ANYONE, "say", b"hello".into()).unwrap();
    assert_eq!(pic.fetch_canister_logs(probe, ANYONE).unwrap().last().unwrap().content, b"hello");

    pic.stop_canister(probe, None).unwrap();
    let stopped = pic.submit_call(probe, ANYONE, "bump", vec![]).unwrap_err();
    assert_eq!((stopped.error_code, stopped.certified), (ErrorCode::CanisterStopped, false));
    pic.delete_canister(probe, None).unwrap();
    assert!(!pic.canister_exists(probe));
}

fn time() {
    let start = Time::from_nanos_since_unix_epoch(1_700_000_000_000_000_000);
    let (pic, probe) = with_probe(PocketIcBuilder::new().with_initial_time(start));
    let (before, hour) = (seen_time(&pic, probe), Duration::from_secs(3600));
    assert!(start <= before && before < start + Duration::from_micros(1));
    pic.advance_time(hour);
    assert_eq!((pic.get_time(), seen_time(&pic, probe)), (before + hour, before));
    pic.tick();
    assert_eq!(seen_time(&pic, probe), before + hour);
    pic.set_certified_time(start + hour * 2);
    assert_eq!(seen_time(&pic, probe), start + hour * 2);
}

fn subnets() {
    let (pic, probe) = with_probe(PocketIcBuilder::new().with_nns_subnet().with_fiduciary_subnet());
    let topology = pic.topology();
    let (application, fiduciary) = (topology.get_app_subnets()[0], topology.get_fiduciary());
    assert_eq!(pic.get_subnet(probe), Some(application));
    assert_eq!(topology.get_subnet(probe), Some(application));
    let root_key = pic.root_key().unwrap();
    assert_eq!(Some(Principal::self_authenticating(root_key)), topology.get_nns());

    let placed = pic.create_canister_on_subnet(None, None, fiduciary.unwrap());
    assert_eq!(pic.get_subnet(placed), fiduciary);
    let ckbtc_ledger = Principal::from_text("mxzaz-hqaaa-aaaar-qaada-cai").unwrap();
    install(&pic, pic.create_canister_with_id(None, None, ckbtc_ledger).unwrap());
    assert_eq!((pic.get_subnet(ckbtc_ledger), bump(&pic, ckbtc_ledger)), (fiduciary, 1));
    assert_eq!(pic.get_subnet_metrics(fiduciary.unwrap()).unwrap().num_canisters, 2);
}

fn state() {
    let (pic, probe) = with_probe(PocketIcBuilder::new().with_state(PocketIcState::new()));
    assert_eq!(bump(&pic, probe), 1);
    pic.advance_time(Duration::from_secs(60));
    let (topology, time) = (pic.topology(), pic.get_time());
    let state = pic.drop_and_take_state().unwrap();
    for _copy in 0..2 {
        let pic = PocketIcBuilder::new().with_read_only_state(&state).build();
        assert!(pic.get_time() >= time);
        assert_eq!((bump(&pic, probe), pic.topology()), (2, topology.clone()));
    }
}

fn snapshots() {
    let (pic, probe) = with_probe(PocketIcBuilder::new());
    assert_eq!(bump(&pic, probe), 1);
    pic.stop_canister(probe, None).unwrap();
    let snapshot = pic.take_canister_snapshot(probe, None, None).unwrap();
    let folder = env::current_dir().unwrap().join("snapshot");
    pic.canister_snapshot_download(probe, ANYONE, snapshot.id, folder.clone());

    let pic = PocketIc::new();
    let copy = pic.create_canister();
    let uploaded = pic.canister_snapshot_upload(copy, ANYONE, None, folder);
    pic.load_canister_snapshot(copy, None, uploaded).unwrap();
    assert_eq!(bump(&pic, copy), 2);
}

fn sender_info() {
    let (pic, probe) = with_probe(PocketIcBuilder::new());
    let info = RawSenderInfo { info: b"over 18".into(), signer: probe.as_slice().into() };
    let queried = pic.query_call_with_sender_info(probe, ALICE, "info", vec![], info.clone());
    let updated = pic.update_call_with_sender_info(probe, ALICE, "info", vec![], info);
    assert_eq!([queried.unwrap(), updated.unwrap()], [b"over 18"; 2]);
}

fn outcalls() {
    #[derive(CandidType, Deserialize)]
    struct Fetched {
        body: Vec<u8>,
    }
    let (pic, probe) = with_probe(PocketIcBuilder::new());
    let fetch = |response, additional_responses| -> Result<Vec<u8>, RejectResponse> {
        let message = pic.submit_call(probe, ANYONE, "fetch", fs::read("fetch.bin").unwrap())?;
        pic.tick();
        pic.tick();
        let [request] = pic.get_canister_http().try_into().unwrap();
        assert_eq!(request.url, "https://localhost/price");
        assert_eq!(request.http_method, CanisterHttpMethod::POST);
        pic.mock_canister_http_response(MockCanisterHttpResponse {
            subnet_id: request.subnet_id,
            request_id: request.request_id,
            response,
            additional_responses,
        });
        Ok(Decode!(&pic.await_call(message)?, Fetched).unwrap().body)
    };
    let reply = |byte| {
        let reply = CanisterHttpReply { status: 200, headers: vec![], body: vec![byte] };
        CanisterHttpResponse::CanisterHttpReply(reply)
    };
    assert_eq!(fetch(reply(7), vec![]).unwrap(), [7]);
    assert_eq!(fetch(reply(7), vec![reply(8); 12]).unwrap(), [8]);
    let split = fetch(reply(0), (1..13).map(reply).collect()).unwrap_err();
    assert!(split.reject_message.contains("No consensus"), "{split}");
    let failure = CanisterHttpReject { reject_code: 2, message: "unplugged".into() };
    let failed = fetch(CanisterHttpResponse::CanisterHttpReject(failure), vec![]).unwrap_err();
    assert!(failed.reject_message.contains("unplugged"), "{failed}");
}

fn live() {
    let (mut pic, probe) = with_probe(PocketIcBuilder::new().with_nns_subnet());
    let before = Time::from(std::time::SystemTime::now());
    let url = pic.make_live(None);
    assert!(pic.auto_progress_enabled() && seen_time(&pic, probe) >= before);
    let message = pic.submit_call(probe, ANYONE, "bump", vec![]).unwrap();
    assert_eq!(pic.await_call_no_ticks(message).unwrap(), [1]);
    assert_eq!(pocket_ic::get_default_effective_canister_id(url.into()).unwrap(), probe);
    pic.stop_live();
    assert!(!pic.auto_progress_enabled());
}

fn icp_token() {
    let icp_token = Some(IcpFeaturesConfig::DefaultConfig);
    PocketIcBuilder::new()
        .with_icp_features(IcpFeatures { icp_token, ..Default::default() })
        .build();
}

fn delete_subnet() {
    let pic = PocketIc::new();
    pic.delete_subnet(pic.topology().get_app_subnets()[0]);
}
