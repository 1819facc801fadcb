//! One execution, remembered with all that it depended on.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use cannery_engine::{
    Budget, CanisterView, Certificate, Context, Entry, Global, Invocation, Memory, MessageView,
    Outcome, Reads, WasmState,
};
use cannery_pages::{Patch, Version};
use cannery_protocol::{Account, Answer, Principal, SenderInfo, Settings, SubnetSpec, Time};
use cannery_subnet::Step;

/// What a memo, its place in the cache and any one of its lists' items cost besides their bytes.
const MEMO_BYTES: usize = size_of::<Memo>() + 512;
const ITEM_BYTES: usize = 256;

pub struct Memo {
    pub serial: u64,
    pub reads: Reads,
    start: Start,
    module: [u8; 32],
    subnet: Arc<SubnetSpec>,
    settings: Weak<Settings>,
    inputs: Inputs,
    limit: u64,
    /// It holds no memory, since that would keep the whole of an old one alive.
    outcome: Outcome,
    /// To the heap and to stable memory, in a composite query.
    written: Option<[Patch; 2]>,
}

enum Start {
    /// The state that the canister has in the subnet.
    Committed(StateVersion),
    /// The state that an earlier step of a composite query left, by that memo's serial.
    After(u64),
}

pub struct StateVersion {
    memories: [(Version, u64); 2],
    globals: Arc<[Global]>,
}

/// What an execution was told. An input that it could have done without is here only if it read it.
#[derive(PartialEq, Eq)]
struct Inputs {
    place: (Principal, Context, Entry, u32),
    input: Option<Answer>,
    earlier_instructions: u64,
    has_certificate: bool,
    time: Option<Time>,
    caller: Option<(Principal, Option<Arc<SenderInfo>>)>,
    account: Option<Account>,
    version: Option<u64>,
    room: Option<(u64, u64)>,
    open_calls: Option<Arc<BTreeMap<Principal, u32>>>,
    certificate: Option<Vec<u8>>,
}

impl Memo {
    /// `after` is the serial of the memo that made the step's state, if one did.
    pub fn new(step: &Step, after: Option<u64>, outcome: &Outcome) -> Option<Self> {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        let (reads, mut outcome) = (outcome.reads?, outcome.clone());
        let mut written = None;
        if let Ok(changes) = &mut outcome.result {
            let WasmState { heap, stable, .. } = &mut changes.state;
            let patch = |(old, new): (&Memory, &mut Memory)| {
                Patch::between(&old.pages, &std::mem::take(&mut new.pages))
            };
            let patches = [(&step.state.heap, heap), (&step.state.stable, stable)].map(patch);
            written = step.invocation.context.keeps_memory().then_some(patches);
        }
        outcome.log = Default::default();
        Some(Self {
            serial: SERIALS.fetch_add(1, Relaxed),
            reads,
            start: after
                .map_or_else(|| Start::Committed(StateVersion::of(step.state)), Start::After),
            module: step.module.hash,
            subnet: step.invocation.subnet.clone(),
            settings: Arc::downgrade(&step.invocation.canister.settings),
            inputs: Inputs::of(step, reads),
            limit: step.invocation.budget.limit,
            outcome,
            written,
        })
    }

    /// Whether running `step` would come out the same.
    pub fn holds_for(&self, step: &Step, after: Option<u64>) -> bool {
        let Invocation { subnet, canister, budget, .. } = &step.invocation;
        let has_same_start = match &self.start {
            Start::Committed(version) => version.is(step.state),
            Start::After(serial) => after == Some(*serial),
        };
        has_same_start
            && self.module == step.module.hash
            && Arc::ptr_eq(&self.subnet, subnet)
            && self.settings.as_ptr() == Arc::as_ptr(&canister.settings)
            && (self.limit == budget.limit
                || self.outcome.instructions < self.limit.min(budget.limit))
            // This is last because it may have a certificate signed.
            && self.inputs == Inputs::of(step, self.reads)
    }

    pub fn replay(&self, start: &WasmState) -> Outcome {
        let mut outcome = self.outcome.clone();
        if let (Ok(changes), Some(patches)) = (&mut outcome.result, &self.written) {
            let WasmState { heap, stable, .. } = &mut changes.state;
            let memories = [(&start.heap, heap), (&start.stable, stable)];
            for ((old, new), patch) in memories.into_iter().zip(patches) {
                new.pages = old.pages.clone();
                patch.apply(&mut new.pages);
            }
        }
        outcome
    }

    pub fn bytes(&self) -> usize {
        let answer = |it: &Option<Answer>| match it {
            Some(Ok(reply)) => reply.len(),
            Some(Err(reject)) => reject.message.len(),
            None => 0,
        };
        let Self { inputs, outcome, written, .. } = self;
        let result = outcome.result.as_ref().map_or(0, |changes| {
            let calls = changes.calls.iter().map(|it| ITEM_BYTES + it.method.len() + it.arg.len());
            answer(&changes.answer) + calls.sum::<usize>() + size_of_val(&*changes.state.globals)
        });
        let info = inputs.caller.iter().flat_map(|(_, info)| info).map(|it| it.data.len());
        let lists = (outcome.prints.iter().map(|text| text.len()))
            .chain(written.iter().flatten().map(Patch::bytes))
            .chain(inputs.certificate.iter().map(Vec::len))
            .chain(info)
            // The error has the same text again.
            .chain(outcome.readings.failure.iter().map(|text| 2 * text.len()));
        let lists = lists.map(|bytes| ITEM_BYTES + bytes).sum::<usize>();
        let start = match &self.start {
            Start::Committed(state) => state.memories.iter().map(|(it, _)| it.kept_bytes).sum(),
            Start::After(_) => 0,
        };
        MEMO_BYTES + start + answer(&inputs.input) + result + lists
    }
}

impl StateVersion {
    pub fn of(WasmState { heap, stable, globals }: &WasmState) -> Self {
        let memories = [heap, stable].map(|it| (Version::of(&it.pages), it.bytes));
        Self { memories, globals: globals.clone() }
    }

    pub fn is(&self, WasmState { heap, stable, globals }: &WasmState) -> bool {
        let mut pairs = self.memories.iter().zip([heap, stable]);
        pairs.all(|((version, bytes), it)| *bytes == it.bytes && version.is(&it.pages))
            && self.globals == *globals
    }
}

impl Inputs {
    /// Every field is named here, so that a new one cannot be overlooked. Those that are left out
    /// are the same in all queries, cannot be read by one, or are compared by [`Memo::holds_for`].
    fn of(step: &Step, reads: Reads) -> Self {
        let Invocation { context, subnet: _, time, canister, message, budget, room } =
            &step.invocation;
        let CanisterView { id, account, settings: _, version, status, timer: _, open_calls } =
            canister;
        let MessageView {
            caller,
            caller_info,
            input,
            earlier_instructions,
            certificate,
            method: _,
            deadline: _,
            cycles_available: _,
            cycles_refunded: _,
            answered: _,
        } = message;
        let Budget { limit: _, slice: _, slice_used: _ } = budget;
        let signed = |certificate: &Certificate| certificate.to_vec();
        Self {
            place: (*id, *context, step.entry, *status),
            input: input.clone(),
            earlier_instructions: *earlier_instructions,
            has_certificate: certificate.is_some(),
            time: reads.has(Reads::TIME).then_some(*time),
            caller: reads.has(Reads::CALLER).then(|| (*caller, caller_info.clone())),
            account: reads.has(Reads::ACCOUNT).then_some(*account),
            version: reads.has(Reads::VERSION).then_some(*version),
            room: reads.has(Reads::ROOM).then_some((room.calls, room.message_bytes)),
            open_calls: reads.has(Reads::ROOM).then(|| open_calls.clone()),
            certificate: certificate.as_ref().filter(|_| reads.has(Reads::CERTIFICATE)).map(signed),
        }
    }
}
