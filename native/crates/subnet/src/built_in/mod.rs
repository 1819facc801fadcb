//! Stand-ins for the system canisters that tools create canisters through.
//!
//! Each is a real canister at its mainnet id, with queues, fees and calls like any other. Only its
//! module is a shell, whose methods are answered here. Its state lies in its stable memory.

mod ledger;
mod ledger_types;

use candid::{CandidType, Deserialize};
use cannery_engine::{
    Changes, Closure, Engine, Entry, Error, Invocation, Memory, Module, Outcome, OutgoingCall,
    WasmState,
};
use cannery_protocol::{
    Cycles, MANAGEMENT, Peer, Principal, Request, SubnetKind, SubnetSpec, canister_id, encoding,
};

use self::ledger::Ledger;
use crate::canister::{Canister, Code};
use crate::management::{decode, defaults, encode};
use crate::state::State;

/// Its content is a role's name. Modules are stored, so these names are too.
const SECTION: &str = "cannery:built-in";
/// They pay for what they create out of this, and so need no right to mint.
const ENDOWMENT: Cycles = Cycles(1 << 100);

struct Role {
    name: &'static str,
    index: u64,
    candid: &'static str,
    perform: fn(&mut Turn) -> Performance,
}

const LEDGER: Role = Role {
    name: "cycles-ledger",
    index: 0x0210_0002,
    candid: include_str!("ledger.did"),
    perform: keep_ledger,
};
const MINTER: Role = Role {
    name: "cycles-minting",
    index: 4,
    candid: "service : {\n  get_default_subnets : () -> (vec principal) query;\n}\n",
    perform: |turn| reply(default_subnets(&turn.invocation.subnet)),
};
const ROLES: [Role; 2] = [LEDGER, MINTER];

/// A reply, none yet, or the text of a trap.
type Performance = Result<Option<Vec<u8>>, String>;

/// One execution.
struct Turn<'a> {
    cue: Cue<'a>,
    invocation: &'a Invocation,
    changes: Changes,
}

#[derive(Clone, Copy)]
enum Cue<'a> {
    Method(&'a str),
    /// The answer to the call that was made under this number.
    Answer(u64),
}

pub fn run(
    module: &Module,
    state: &WasmState,
    entry: Entry,
    invocation: &Invocation,
) -> Option<Outcome> {
    let name = &module.metadata.get(SECTION)?.content;
    let role = ROLES.iter().find(|role| role.name.as_bytes() == &**name)?;
    let cue = match entry {
        Entry::Callback(closure) => Cue::Answer(closure.env),
        export => Cue::Method(module.method_at(export)?),
    };
    let changes = Changes { state: state.clone(), ..Changes::default() };
    let mut turn = Turn { cue, invocation, changes };
    let result = match (role.perform)(&mut turn) {
        Ok(reply) => Ok(Changes { answer: reply.map(|it| Ok(it.into())), ..turn.changes }),
        Err(text) => Err(Error::CalledTrap(text, Default::default())),
    };
    Some(Outcome::without_wasm(result))
}

fn reply(value: impl CandidType) -> Performance {
    Ok(Some(encode(value)))
}

fn keep_ledger(turn: &mut Turn) -> Performance {
    let before = turn.changes.state.stable.record();
    let mut ledger: Ledger = match before.is_empty() {
        true => Ledger::default(),
        false => encoding::decode(&before).map_err(|error| error.to_string())?,
    };
    let reply = ledger.perform(turn)?;
    turn.changes.state.stable = Memory::of_record(&encoding::encode(&ledger));
    Ok(reply)
}

/// Where anyone may create a canister: the application subnets, or any if there are none.
fn default_subnets(spec: &SubnetSpec) -> Vec<Principal> {
    let is_open = |peer: &Peer| peer.kind == SubnetKind::Application;
    let has_open = spec.peers.iter().any(is_open);
    spec.peers.iter().filter(|peer| is_open(peer) || !has_open).map(|peer| peer.id).collect()
}

impl Turn<'_> {
    fn argument<T: CandidType + for<'de> Deserialize<'de>>(&self) -> Result<T, String> {
        let input = self.invocation.message.input.as_ref().and_then(|it| it.as_deref().ok());
        decode(input.unwrap_or_default()).map(|(value,)| value).map_err(|reject| reject.message)
    }

    fn call_management(&mut self, method: &str, arg: impl CandidType, cycles: u128, number: u64) {
        let (SubnetSpec { fees, limits, .. }, arg) = (&*self.invocation.subnet, encode(arg));
        let callback = Closure { function: 0, env: number };
        self.changes.calls.push(OutgoingCall {
            callee: MANAGEMENT,
            prepaid_transmission: fees.transmission((method.len() + arg.len()) as u64),
            prepaid_execution: fees.execution(limits.message, false),
            method: method.into(),
            arg,
            cycles: Cycles(cycles),
            deadline: None,
            on_reply: callback,
            on_reject: callback,
            on_cleanup: None,
        });
    }
}

impl Role {
    fn shell(&self) -> Vec<u8> {
        let (_, methods) = self.candid.split_once("service :").expect("it has a service");
        let export = |line: &str| {
            let (name, _) = line.trim().split_once(" : ")?;
            let kind = if line.ends_with(" query;") { "query" } else { "update" };
            Some(format!("(func (export \"canister_{kind} {name}\") unreachable)"))
        };
        let (Self { name, candid, .. }, exports) =
            (self, methods.lines().filter_map(export).collect::<String>());
        let sections = format!(
            r#"(@custom "icp:public candid:service" {candid:?}) (@custom "icp:public {SECTION}" {name:?})"#
        );
        wat::parse_str(format!("(module {sections} {exports})")).expect("it is well formed")
    }
}

impl State {
    /// Those whose ids this subnet hosts.
    pub fn install_built_in(&mut self, engine: &Engine) {
        for role in ROLES {
            let id = canister_id(role.index);
            if self.hosts(id) {
                let (mut account, mut settings) = defaults(MANAGEMENT);
                account.balance = ENDOWMENT;
                settings.controllers.clear();
                let mut canister = Canister::new(id, account, settings, self.time);
                let module = engine.load(role.shell().into()).expect("it is valid");
                let (state, installed_at) = (WasmState::default(), self.time);
                canister.code = Some(Code { module, state, installed_at });
                canister.refresh();
                self.insert(canister);
            }
        }
    }

    pub(crate) fn built_in(&self) -> impl Iterator<Item = &Canister> {
        let present = ROLES.iter().filter_map(|role| self.canisters.get(&canister_id(role.index)));
        present.map(|canister| &**canister).filter(|canister| canister.is_built_in())
    }

    /// On mainnet the ledger has the minting canister create on any subnet. Here it may itself.
    pub(crate) fn chosen_subnet(&self, creation: &Request) -> Option<usize> {
        #[derive(CandidType, Deserialize)]
        struct Choice {
            subnet: Principal,
        }
        (creation.sender() == canister_id(LEDGER.index)).then_some(())?;
        let (Choice { subnet },) = decode(&creation.arg).ok()?;
        self.spec.peers.iter().position(|peer| peer.id == subnet)
    }
}

impl Canister {
    pub(crate) fn is_built_in(&self) -> bool {
        self.module().is_some_and(|module| module.metadata.contains_key(SECTION))
    }

    /// Whether a canister may be created in its place, such as the real one.
    pub(crate) fn gives_way(&self) -> bool {
        self.is_built_in() && !self.has_open_calls() && self.inputs.is_empty()
    }
}
