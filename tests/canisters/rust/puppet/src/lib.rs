//! A canister that does what a script says, and keeps a journal of what it saw.

mod calls;
mod script;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::hint::black_box;
use std::marker::PhantomData;

use candid::Principal;
use ic_cdk::{api, init, inspect_message, post_upgrade, pre_upgrade, query, update};

use crate::script::{Argument, Call, Fact, Hook, Note, Script, Step};

const PAGE: usize = 65_536;
const OS_PAGE: usize = 4_096;

thread_local! {
    static JOURNAL: RefCell<Vec<Note>> = const { RefCell::new(Vec::new()) };
    static HOOKS: RefCell<BTreeMap<Hook, Script>> = const { RefCell::new(BTreeMap::new()) };
    static RELEASED: Cell<bool> = const { Cell::new(false) };
}

#[update(manual_reply = true)]
fn run(script: Script) -> PhantomData<Vec<Note>> {
    begin(script)
}

#[query(manual_reply = true)]
fn read(script: Script) -> PhantomData<Vec<Note>> {
    begin(script)
}

#[query(composite = true, manual_reply = true)]
fn compose(script: Script) -> PhantomData<Vec<Note>> {
    begin(script)
}

#[query]
fn journal() -> Vec<Note> {
    JOURNAL.with_borrow(Vec::clone)
}

#[init]
fn init(script: Script) {
    begin(script);
}

#[post_upgrade]
fn post_upgrade(script: Script) {
    begin(script);
}

#[pre_upgrade]
fn pre_upgrade() {
    begin(hook(Hook::PreUpgrade).unwrap_or_default());
}

#[inspect_message]
fn inspect() {
    begin(hook(Hook::Inspect).unwrap_or(vec![Step::AcceptMessage]));
}

#[unsafe(no_mangle)]
extern "C" fn canister_global_timer() {
    begin(hook(Hook::Timer).unwrap_or_default());
}

#[unsafe(no_mangle)]
extern "C" fn canister_on_low_wasm_memory() {
    begin(hook(Hook::LowMemory).unwrap_or_default());
}

fn hook(hook: Hook) -> Option<Script> {
    HOOKS.with_borrow(|hooks| hooks.get(&hook).cloned())
}

fn note(note: Note) {
    JOURNAL.with_borrow_mut(|journal| journal.push(note));
}

fn begin(script: Script) -> PhantomData<Vec<Note>> {
    perform(script, JOURNAL.with_borrow(Vec::len));
    PhantomData
}

fn perform(script: Script, first_note: usize) {
    for step in script {
        match step {
            Step::Note(text) => note(Note::Text(text)),
            Step::See(fact) => note(see(fact)),
            Step::Print(text) => api::debug_print(text),
            Step::Reply => api::msg_reply(encode_journal(first_note)),
            Step::ReplyBytes(length) => api::msg_reply(vec![0; length as usize]),
            Step::Reject(text) => api::msg_reject(text),
            Step::Trap(text) => api::trap(text),
            Step::Call(call) => calls::send(*call, first_note, true),
            Step::Repeat(times, body) => (0..times).for_each(|_| perform(body.clone(), first_note)),
            Step::Hold(then) if RELEASED.get() => perform(then, first_note),
            Step::Hold(_) => calls::send(pause_before(step), first_note, false),
            Step::Release => RELEASED.set(true),
            Step::On(hook, body) => drop(HOOKS.with_borrow_mut(|hooks| hooks.insert(hook, body))),
            Step::Accept(cycles) => note(Note::Number(api::msg_cycles_accept(cycles))),
            Step::AcceptMessage => api::accept_message(),
            Step::BurnCycles(cycles) => note(Note::Number(api::cycles_burn(cycles))),
            Step::Work(instructions) => work(instructions),
            Step::GrowHeap(pages) => grow_heap(pages as usize),
            Step::GrowStable(pages) => _ = api::stable_grow(pages),
            Step::Scribble(bytes) => scribble(bytes),
            Step::SetTimer(time) => note(Note::Number(api::global_timer_set(time).into())),
            Step::Certify(data) => api::certified_data_set(data),
            Step::Save => save(),
            Step::Restore => restore(),
        }
    }
}

fn see(fact: Fact) -> Note {
    Note::Number(match fact {
        Fact::Caller => return Note::Principal(api::msg_caller()),
        Fact::Certificate => return api::data_certificate().map_or(Note::Nothing, Note::Bytes),
        Fact::Variables => {
            let pair = |name| Note::Text(format!("{name}={}", api::env_var_value(&name)));
            return Note::List(
                (0..api::env_var_count()).map(api::env_var_name).map(pair).collect(),
            );
        }
        Fact::Available => api::msg_cycles_available(),
        Fact::Balance => api::canister_cycle_balance(),
        Fact::Counter(kind) => api::performance_counter(kind).into(),
        Fact::Deadline => ic0::msg_deadline().into(),
        Fact::LiquidBalance => api::canister_liquid_cycle_balance(),
        Fact::Refunded => api::msg_cycles_refunded(),
        Fact::RejectCode => api::msg_reject_code().into(),
        Fact::Replicated => api::in_replicated_execution().into(),
        Fact::Status => ic0::canister_status().into(),
        Fact::Time => api::time().into(),
        Fact::Version => api::canister_version().into(),
        Fact::CostOfCall(name, arg) => api::cost_call(name, arg),
        Fact::CostOfCreation => api::cost_create_canister(),
        Fact::CostOfOutcall(request, response) => api::cost_http_request(request, response),
        Fact::CostOfSignature(key) => api::cost_sign_with_ecdsa(key, 0).unwrap(),
    })
}

/// A call to the management canister, which is answered two rounds later.
fn pause_before(step: Step) -> Call {
    Call {
        callee: Principal::management_canister(),
        method: "raw_rand".into(),
        arg: Argument::Bytes(candid::encode_args(()).unwrap()),
        cycles: 0,
        timeout: None,
        then: Some(vec![step]),
        cleanup: None,
    }
}

/// `memory.fill` costs an instruction a byte, and takes the host far less time than that.
fn work(instructions: u64) {
    let mut buffer = vec![0u8; PAGE / 2];
    let end = api::instruction_counter() + instructions;
    while api::instruction_counter() < end {
        (0..16).for_each(|_| black_box(&mut buffer).fill(0));
    }
}

/// Lints run for the host, which has no such instruction.
fn grow_heap(_pages: usize) {
    #[cfg(target_arch = "wasm32")]
    core::arch::wasm32::memory_grow(0, _pages);
}

fn scribble(bytes: u64) {
    let start = api::stable_grow(bytes.div_ceil(PAGE as u64)) * PAGE as u64;
    (start..start + bytes).step_by(OS_PAGE).for_each(|offset| api::stable_write(offset, &[1]));
}

fn encode_journal(first_note: usize) -> Vec<u8> {
    JOURNAL.with_borrow(|journal| candid::encode_one(&journal[first_note..]).unwrap())
}

fn save() {
    let bytes = encode_journal(0);
    api::stable_grow(1);
    api::stable_write(0, &bytes.len().to_le_bytes());
    api::stable_write(size_of::<usize>() as u64, &bytes);
}

fn restore() {
    let mut length = [0; size_of::<usize>()];
    api::stable_read(0, &mut length);
    let mut bytes = vec![0; usize::from_le_bytes(length)];
    api::stable_read(length.len() as u64, &mut bytes);
    JOURNAL.set(candid::decode_one(&bytes).unwrap());
}

ic_cdk::export_candid!();
