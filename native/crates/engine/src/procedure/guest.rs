//! A running procedure, as the functions that it imports see it.

use std::any::Any;
use std::collections::BTreeMap;

use wasmparser::{FuncType, ValType};
use wasmtime::{Caller, Linker};

use super::Limits;
use crate::api::{Signatures, SystemApi};
use crate::footprint::Footprint;
use crate::host::{Heap, Memories};
use crate::instance::Slot;
use crate::meter::Meter;
use crate::sliced::end_slice;
use crate::{Budget, instrument};

/// Running this many instructions takes about as long as moving the run to another thread.
const FIRST_SLICE: u64 = 200_000;
const SLICE: u64 = 50_000_000;
const MAX_PARAMETERS: usize = 4;

/// A function's name, and how many parameters it has. Each is an `i64`, as its one result is, so
/// that one interface serves wasm32 and wasm64.
pub type Import = (&'static str, usize);

pub trait Services: Any + Send {
    /// Serves the import in that place. Arguments beyond its own are zero.
    fn call(
        &mut self,
        import: usize,
        arguments: [u64; MAX_PARAMETERS],
        guest: &mut Guest,
    ) -> Result<u64, Halt>;
}

/// Why a procedure did not return.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Halt {
    #[error("The procedure went past its limit of {0} instructions.")]
    Instructions(u64),
    #[error("The procedure went past its limit of {0} bytes of memory.")]
    Memory(u64),
    #[error("The procedure trapped: {0}.")]
    Trapped(String),
    /// By the services, in their own words.
    #[error("{0}")]
    Stopped(String),
}

pub struct Running {
    pub guest: Guest,
    pub services: Box<dyn Services>,
}

pub struct Guest {
    pub(super) heap: Heap,
    meter: Meter,
    limits: Limits,
    bytes: u64,
}

impl Guest {
    pub(super) fn new(memories: Memories, limits: Limits) -> Result<Self, Halt> {
        let budget =
            Budget { limit: limits.instructions, slice: SLICE, slice_used: SLICE - FIRST_SLICE };
        let heap = Heap { memories, footprint: Footprint::default(), is_declared: true };
        let mut guest = Self { heap, meter: Meter::new(budget, false), limits, bytes: 0 };
        guest.hand_back_counter();
        guest.allocate(guest.heap.memories.heap.len() as u64).map(|()| guest)
    }

    /// Copies cost an instruction a byte.
    pub fn read(&mut self, start: u64, size: u64) -> Result<&[u8], Halt> {
        self.prepare_copy(start, size)?;
        Ok(self.heap.read("", start as usize, size as usize).expect("it is in bounds"))
    }

    pub fn write(&mut self, start: u64, bytes: &[u8]) -> Result<(), Halt> {
        self.prepare_copy(start, bytes.len() as u64)?;
        let target = self.heap.write("", start as usize, bytes.len());
        target.expect("it is in bounds").copy_from_slice(bytes);
        Ok(())
    }

    fn prepare_copy(&mut self, start: u64, size: u64) -> Result<(), Halt> {
        match self.heap.check("", start as usize, size as usize) {
            Ok(_) => self.charge(size),
            Err(_) => Err(Halt::Trapped(format!("{size} bytes at {start} are outside its memory"))),
        }
    }

    pub fn charge(&mut self, instructions: u64) -> Result<(), Halt> {
        self.meter.charge(instructions).map_err(|_| Halt::Instructions(self.limits.instructions))
    }

    pub fn allocate(&mut self, bytes: u64) -> Result<(), Halt> {
        self.bytes = self.bytes.saturating_add(bytes);
        (self.bytes <= self.limits.memory).then_some(()).ok_or(Halt::Memory(self.limits.memory))
    }

    /// Takes in what compiled code has used, and returns the total.
    pub(super) fn settle(&mut self) -> Result<u64, Halt> {
        self.meter.read(self.heap.memories.marks().counter());
        self.charge(0).map(|()| self.meter.used())
    }

    fn hand_back_counter(&mut self) {
        self.heap.memories.marks().set_counter(self.meter.counter());
    }

    async fn refill(&mut self) -> Result<(), Halt> {
        self.settle()?;
        while self.meter.next_slice() {
            end_slice().await;
        }
        self.hand_back_counter();
        Ok(())
    }
}

type Call<'a> = Caller<'a, Slot>;

fn running<'a>(call: &'a mut Call) -> &'a mut Running {
    call.data_mut().procedure.as_mut().expect("Wasm runs only within an invocation")
}

fn serve(mut call: Call, import: usize, arguments: [u64; MAX_PARAMETERS]) -> wasmtime::Result<u64> {
    let Running { guest, services } = running(&mut call);
    guest.settle()?;
    let value = services.call(import, arguments, guest)?;
    guest.hand_back_counter();
    Ok(value)
}

pub fn link(engine: &wasmtime::Engine, from: &'static str, imports: &[Import]) -> SystemApi {
    let (mut linker, mut signatures) = (Linker::new(engine), BTreeMap::new());
    link_injected(&mut linker).expect("names are unique");
    for (it, &(name, parameters)) in imports.iter().enumerate() {
        let linked = match parameters {
            1 => linker.func_wrap(from, name, move |call: Call, a| serve(call, it, [a, 0, 0, 0])),
            2 => {
                linker.func_wrap(from, name, move |call: Call, a, b| serve(call, it, [a, b, 0, 0]))
            }
            3 => linker
                .func_wrap(from, name, move |call: Call, a, b, c| serve(call, it, [a, b, c, 0])),
            _ => linker
                .func_wrap(from, name, move |call: Call, a, b, c, d| serve(call, it, [a, b, c, d])),
        };
        linked.expect("names are unique");
        signatures.insert(name, FuncType::new(vec![ValType::I64; parameters], [ValType::I64]));
    }
    SystemApi {
        linkers: [linker.clone(), linker],
        signatures: Signatures { module: from, by_width: [signatures.clone(), signatures] },
    }
}

fn link_injected(linker: &mut Linker<Slot>) -> wasmtime::Result<()> {
    let (module, name) = instrument::REFILL;
    linker.func_wrap_async(module, name, |mut call: Call, (): ()| {
        Box::new(
            async move { wasmtime::Result::<()>::Ok(running(&mut call).guest.refill().await?) },
        )
    })?;
    // Only code with probes calls these, and a procedure has none.
    linker.func_wrap(instrument::ENTER.0, instrument::ENTER.1, |function: u32| function)?;
    linker.func_wrap(instrument::RESUME.0, instrument::RESUME.1, |_: u32| ()).map(drop)
}
