//! A subnet of scripted canisters, with limits small enough to reach in a moment.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use candid::CandidType;
use cannery_engine::{Engine, Parts};
use cannery_protocol::{
    Answer, CallId, CanisterRange, Fees, Ingress, Limits, MANAGEMENT, Peer, Principal, Profile,
    SubnetKind, SubnetSpec, Time, canister_id, encoding,
};
use cannery_subnet::{Block, Event, Mainnet, Move, Policy, Runtime, Slice, State};
use ic_management_canister_types::{
    CanisterInstallMode, CanisterSettings, InstallCodeArgs, ProvisionalCreateCanisterWithCyclesArgs,
};

pub const IDS_PER_SUBNET: u64 = 100;
pub const SLICE_MILLIONS: u64 = 30;

static ENGINE: LazyLock<Engine> = LazyLock::new(|| Engine::new(None));
static MODULE: LazyLock<Vec<u8>> =
    LazyLock::new(|| wat::parse_str(include_str!("scripted.wat")).unwrap());

#[derive(Clone, Debug)]
pub enum Step {
    Reply,
    Trap,
    Accept(u64),
    Burn(u64),
    GrowStable(u64),
    SpinMillions(u64),
    Call { callee: u64, cycles: u64, timeout: u8, then: Then, script: Vec<Step> },
}

#[derive(Clone, Copy, Debug)]
pub enum Then {
    Nothing,
    Reply,
    Trap,
}

fn encode(script: &[Step]) -> Vec<u8> {
    let encode_step = |step: &Step| {
        let (kind, operand, mut rest) = match step {
            Step::Reply => (0, 0, vec![]),
            Step::Trap => (1, 0, vec![]),
            Step::Accept(cycles) => (2, *cycles, vec![]),
            Step::Burn(cycles) => (3, *cycles, vec![]),
            Step::GrowStable(pages) => (4, *pages, vec![]),
            Step::SpinMillions(millions) => (5, *millions, vec![]),
            Step::Call { callee, cycles, timeout, then, script } => {
                let (callee, script) = (canister_id(*callee), encode(script));
                let length = (script.len() as u32).to_le_bytes();
                (
                    6,
                    *cycles,
                    [callee.as_slice(), &[*then as u8, *timeout], &length, &script].concat(),
                )
            }
        };
        rest.splice(..0, [kind].into_iter().chain(operand.to_le_bytes()));
        rest
    };
    script.iter().flat_map(encode_step).collect()
}

/// The canisters are numbered from zero, in the order of their creation.
pub struct Rig {
    pub state: State,
    pub events: Vec<Event>,
    pub policy: Box<dyn Policy>,
    pub threads: bool,
    /// For the next block.
    pub slices: Vec<Slice>,
    pub migrate: Option<Move>,
    pool: Vec<Ingress>,
}

impl Rig {
    pub fn new() -> Self {
        Self::among(0, 1)
    }

    /// Each subnet of the network has another size, and so other prices.
    pub fn among(index: usize, subnets: usize) -> Self {
        let peer = |first| Peer {
            id: Principal::anonymous(),
            kind: SubnetKind::Application,
            ranges: vec![CanisterRange(first..=first + IDS_PER_SUBNET - 1)],
        };
        let slice = SLICE_MILLIONS * 1_000_000;
        let limits = Limits {
            slice,
            install_slice: slice,
            round: 2 * slice,
            message: 20 * slice,
            best_effort_bytes: 500,
            ..Limits::APPLICATION
        };
        let spec = SubnetSpec {
            id: Principal::anonymous(),
            kind: SubnetKind::Application,
            nodes: 13 + 7 * index as u32,
            profile: Profile::DEFAULT,
            fees: Fees::new(Profile::DEFAULT, SubnetKind::Application, 13 + 7 * index as u32),
            limits,
            peers: (0..subnets as u64).map(|place| peer(place * IDS_PER_SUBNET)).collect(),
            index,
            root_key: Default::default(),
            seed: [0; 32],
            backtraces: false,
            house_rules: None,
        };
        let state = State::new(Arc::new(spec), Time::from_seconds(1_000_000));
        Self {
            state,
            events: vec![],
            policy: Box::new(Mainnet),
            threads: false,
            slices: vec![],
            migrate: None,
            pool: vec![],
        }
    }

    pub fn deploy(&mut self, cycles: u128, settings: CanisterSettings) {
        let canister =
            self.state.spec().index as u64 * IDS_PER_SUBNET + self.state.canister_count() as u64;
        let args = ProvisionalCreateCanisterWithCyclesArgs {
            amount: Some(cycles.into()),
            settings: Some(settings),
            ..Default::default()
        };
        self.manage("provisional_create_canister_with_cycles", args);
        self.round(0);
        let install = self.install(canister, CanisterInstallMode::Install);
        self.round(0);
        assert_eq!(self.answer(install).map(Result::is_ok), Some(true));
    }

    pub fn install(&mut self, canister: u64, mode: CanisterInstallMode) -> CallId {
        let args = InstallCodeArgs {
            mode,
            canister_id: canister_id(canister),
            wasm_module: MODULE.clone(),
            arg: vec![],
            sender_canister_version: None,
        };
        self.manage("install_code", args)
    }

    pub fn manage(&mut self, method: &str, arg: impl CandidType) -> CallId {
        self.submit(MANAGEMENT, method, candid::encode_one(arg).unwrap())
    }

    pub fn run(&mut self, canister: u64, script: &[Step]) -> CallId {
        self.submit(canister_id(canister), "run", encode(script))
    }

    fn submit(&mut self, receiver: Principal, method: &str, arg: Vec<u8>) -> CallId {
        let number = self.state.ingress_count() + self.pool.len() as u64;
        self.pool.push(Ingress {
            request_id: None,
            sender: Principal::anonymous(),
            sender_info: None,
            receiver,
            method: method.into(),
            envelope_bytes: arg.len() as u64,
            address: None,
            arg: arg.into(),
            expiry: self.state.time() + Duration::from_secs(300),
        });
        CallId { issuer: MANAGEMENT, number }
    }

    /// One round, that many seconds after the last.
    pub fn round(&mut self, seconds: u64) {
        let time = self.state.time() + Duration::from_secs(seconds);
        let block = Block {
            ingress: std::mem::take(&mut self.pool),
            slices: std::mem::take(&mut self.slices),
            migrate: self.migrate.take(),
            ..Block::after(self.state.tip(), time)
        };
        let runtime = Runtime { engine: &ENGINE, policy: &*self.policy, threads: self.threads };
        self.state.execute(&block, runtime, &mut self.events);
    }

    pub fn store_and_reload(&mut self) {
        let (state, bytes) = (&self.state, encoding::encode(&self.state));
        let memories = state.memories().map(|(_, memory)| memory.clone()).collect();
        let parts = Parts::new(memories, state.modules().cloned().collect());
        let decode = || encoding::decode(&bytes);
        self.state = State::restore(state.spec().clone(), parts, decode).unwrap();
    }

    pub fn answer(&self, call: CallId) -> Option<&Answer> {
        self.events.iter().find_map(|event| match event {
            Event::Answered { cause, answer, .. } if cause.call == call => Some(answer),
            _ => None,
        })
    }
}
