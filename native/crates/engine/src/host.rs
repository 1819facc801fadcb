//! The host's side of a running message: its heap, its meter, and what it has done so far.

use std::ops::Range;
use std::sync::Arc;

use cannery_protocol::{Account, Blob, Log, Pages};

use crate::context::Contexts;
use crate::error::Advice;
use crate::footprint::{Footprint, Touch};
use crate::mapping::Mapping;
use crate::marks::Marks;
use crate::meter::Meter;
use crate::probe::{Profiler, Watch};
use crate::sliced::end_slice;
use crate::{Changes, Context, Error, Invocation, Memory, Module, OutgoingCall, Reads};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The two memories of an instance. Whoever holds this may touch them while no Wasm runs, and
/// host code runs only then. A clone is a loan: only one of the two is in use at a time.
#[derive(Clone)]
pub struct Memories {
    pub heap: Arc<Mapping>,
    pub marks: Arc<Mapping>,
}

impl Memories {
    pub fn heap(&mut self) -> &mut [u8] {
        // SAFETY: the slice borrows `self`, which is the one handle in use, and no Wasm runs
        // while host code does.
        unsafe { self.heap.bytes() }
    }

    pub fn marks(&mut self) -> Marks<'_> {
        // SAFETY: as for the heap.
        Marks(unsafe { self.marks.bytes() })
    }
}

/// The heap as the System API sees it. Its copies count as the canister's own accesses.
pub struct Heap {
    pub memories: Memories,
    pub footprint: Footprint,
    pub is_declared: bool,
}

impl Heap {
    pub fn read(&mut self, what: &str, start: usize, size: usize) -> Result<&[u8]> {
        self.touch(what, start, size, Touch::Read).map(|bytes| &*bytes)
    }

    pub fn write(&mut self, what: &str, start: usize, size: usize) -> Result<&mut [u8]> {
        self.touch(what, start, size, Touch::Write)
    }

    pub fn check(&self, what: &str, start: usize, size: usize) -> Result<Range<usize>> {
        if !self.is_declared {
            return Err(Error::toolchain("WebAssembly module must define memory"));
        }
        within(what, start, size, self.memories.heap.len())
    }

    fn touch(&mut self, what: &str, start: usize, size: usize, touch: Touch) -> Result<&mut [u8]> {
        let range = self.check(what, start, size)?;
        self.footprint.add(range.start as u64..range.end as u64, touch);
        Ok(&mut self.memories.heap()[range])
    }

    /// Moves the marks that compiled code has left into the footprint.
    pub fn collect_marks(&mut self) {
        let bytes = self.memories.heap.len();
        self.memories.marks().drain(bytes, |range, written| {
            self.footprint.add(range, if written { Touch::Write } else { Touch::Read });
        });
    }
}

/// `start..start + size`, if that lies within `length`.
pub fn within(what: &str, start: usize, size: usize, length: usize) -> Result<Range<usize>> {
    let problem = match start.checked_add(size) {
        Some(end) if end <= length => return Ok(start..end),
        Some(_) => format!("exceeds the slice size={length}"),
        None => "is an invalid address".to_owned(),
    };
    Err(Error::toolchain(format!("{what}: src={start} + length={size} {problem}")))
}

pub struct Host {
    pub invocation: Box<Invocation>,
    pub wasm64: bool,
    pub meter: Meter,
    pub heap: Heap,
    pub stable: Memory,
    pub stable_footprint: Footprint,
    pub changes: Changes,
    pub reply: Vec<u8>,
    /// The call between `call_new` and `call_perform`.
    pub pending_call: Option<Box<OutgoingCall>>,
    pub log: Log,
    pub prints: Vec<Blob>,
    pub printed_bytes: usize,
    /// The System API function being served.
    pub function: &'static str,
    pub reads: Reads,
    pub watch: Watch,
    pub pauses: u64,
    page_charges_made: u64,
}

impl Host {
    pub fn new(
        invocation: Box<Invocation>,
        memories: Memories,
        module: &Module,
        stable: Memory,
        watch: Watch,
    ) -> Box<Self> {
        let mut host = Box::new(Self {
            wasm64: module.wasm64,
            meter: Meter::new(invocation.budget, invocation.context.is_sliced()),
            heap: Heap {
                memories,
                footprint: Footprint::default(),
                is_declared: module.has_memory,
            },
            stable,
            stable_footprint: Footprint::default(),
            changes: Changes { timer: invocation.canister.timer, ..Changes::default() },
            reply: Vec::new(),
            pending_call: None,
            log: Log::default(),
            prints: Vec::new(),
            printed_bytes: 0,
            function: "",
            reads: Reads::default(),
            watch,
            pauses: 0,
            page_charges_made: 0,
            invocation,
        });
        host.hand_back_counter();
        host
    }

    pub fn account(&mut self) -> &mut Account {
        &mut self.invocation.canister.account
    }

    pub fn take_over_counter(&mut self) {
        self.meter.read(self.heap.memories.marks().counter());
    }

    pub fn hand_back_counter(&mut self) {
        self.heap.memories.marks().set_counter(self.meter.counter());
    }

    /// Begins a System API call: pays for it, then checks that it is allowed here.
    pub fn enter(&mut self, allowed: Contexts, cost: usize) -> Result<()> {
        self.meter.charge(cost as u64)?;
        match allowed.contains(self.invocation.context) {
            true => Ok(()),
            false => Err(self.invocation.refusal(self.function)),
        }
    }

    /// The memory touched so far. Which pages have changed is known only at the end.
    fn pages(&mut self) -> Pages {
        self.heap.collect_marks();
        let (heap, stable) = (self.heap.footprint.counts, self.stable_footprint.counts);
        let writes_count = u64::from(self.invocation.context.keeps_memory());
        Pages {
            regions_accessed: heap.regions_accessed + stable.regions_accessed,
            regions_written: writes_count * (heap.regions_written + stable.regions_written),
            stable_pages_written: stable.pages_written,
            heap_pages_changed: [0; 2],
        }
    }

    /// Charges for the memory touched since this was last called, and returns all that has been.
    pub fn settle_pages(&mut self) -> Pages {
        let pages = self.pages();
        self.charge_pages(pages);
        pages
    }

    pub fn charge_pages(&mut self, so_far: Pages) {
        let owed = so_far.instructions(self.invocation.subnet.profile);
        self.meter.add(owed - std::mem::replace(&mut self.page_charges_made, owed));
    }

    /// The profiler, brought up to date, and the heap. The meter is left as it is, or a slice would
    /// end elsewhere.
    pub fn probe(&mut self) -> (&mut Profiler, &[u8]) {
        let pages = self.pages().instructions(self.invocation.subnet.profile);
        let used = self.meter.used_at(self.heap.memories.marks().counter());
        let profiler = self.watch.profiler.as_mut().expect("only a profile's code has probes");
        profiler.account(used - self.page_charges_made, pages);
        (profiler, self.heap.memories.heap())
    }

    /// Serves compiled code whose counter has run out.
    pub async fn refill(&mut self) -> Result<()> {
        self.meter.read_at_check(self.heap.memories.marks().counter()).inspect_err(|_| {
            self.hand_back_counter();
        })?;
        self.settle_pages();
        self.end_spent_slices().await;
        self.hand_back_counter();
        self.meter.check_limit()
    }

    pub async fn end_spent_slices(&mut self) {
        while self.meter.next_slice() {
            self.pauses += u64::from(self.invocation.context.is_sliced());
            end_slice().await;
        }
    }

    /// Accounts for a larger heap.
    pub fn grow_heap(&mut self, old_bytes: u64, bytes: u64) -> Result<()> {
        use Context::{Init, Start, Update};
        let limit = self.invocation.canister.settings.heap_limit;
        if matches!(self.invocation.context, Start | Init | Update) && limit != 0 && bytes > limit {
            return Err(Error::HeapLimit { bytes, limit });
        }
        self.allocate(bytes - old_bytes)
    }

    /// Accounts for `bytes` more of either memory. An install is checked once, when it ends.
    pub fn allocate(&mut self, bytes: u64) -> Result<()> {
        let Invocation { context, subnet, canister, message, room, .. } = &mut *self.invocation;
        let mut account = canister.account;
        account.memory_bytes += bytes;
        if subnet
            .house_rules
            .is_some_and(|it| bytes > 0 && account.memory_bytes > it.canister_bytes)
        {
            return Err(Error::OutOfMemory);
        }
        let added = account.allocated_bytes() - canister.account.allocated_bytes();
        let to_controller = canister.settings.is_controller(message.caller);

        if added > 0
            && Contexts::TASKS.and(&[Context::Update]).contains(*context)
            && let Some(cycles) = account.shortfall(Default::default(), &subnet.fees)
        {
            let shortfall = to_controller.then_some(cycles);
            return Err(Error::CyclesForGrowth { bytes: added, shortfall });
        }
        if Contexts::MESSAGES.contains(*context) {
            let left = room.memory_bytes.checked_sub(added).ok_or(Error::OutOfMemory)?;
            let cycles = subnet.fees.reservation(room.subnet_bytes, added);
            account.reserve(cycles).map_err(|e| Error::reservation(e, added, to_controller))?;
            self.changes.reserved += cycles;
            (room.memory_bytes, room.subnet_bytes) = (left, room.subnet_bytes + added);
        }
        canister.account = account;
        Ok(())
    }
}

impl Invocation {
    /// The error for a System API function that is not available here.
    pub(crate) fn refusal(&self, function: &str) -> Error {
        Error::Contract(
            format!("\"ic0_{function}\" cannot be executed in {} mode", self.context),
            Advice::Documented(
                "Check the ICP documentation to make sure APIs are being called in the correct \
                 message types.",
                "calling-a-system-api-from-the-wrong-mode",
            ),
        )
    }
}
