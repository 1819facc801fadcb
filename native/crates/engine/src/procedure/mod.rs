//! Runs modules that are not canisters: one pure function each, metered as canisters are.
//!
//! Every run begins from the module's own memory. What a procedure can import is for the caller to
//! say, through [`Services`].

mod guest;

use std::any::Any;
use std::sync::Arc;

use cannery_pages::PAGE_SIZE;
use cannery_protocol::{Blob, Principal};
use wasmparser::{ExternalKind, FuncType, ValType};
use wasmtime::{TypedFunc, WasmBacktrace};

pub(crate) use self::guest::Running;
pub use self::guest::{Guest, Halt, Import, Services};
use crate::instance::{Instance, Instantiated};
use crate::module::decompress;
use crate::module::sections::Sections;
use crate::{CodeCache, Engine, Error, Hook, Module, instrument};

/// How many of a trap's innermost functions are named.
const FRAMES_SHOWN: usize = 5;
/// Instances are kept by canister, and one procedure's are all alike.
const NOBODY: Principal = Principal::anonymous();

/// A cheap handle, as an [`Engine`] is. The two share compiled code on disk.
#[derive(Clone)]
pub struct Procedures {
    engine: Engine,
    export: &'static str,
}

pub struct Procedure {
    module: Arc<Module>,
    entry: usize,
    /// As the module calls itself.
    pub name: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub instructions: u64,
    /// Bytes: of its heap, and of what the services hold for it.
    pub memory: u64,
}

pub struct Returned<S> {
    pub value: u64,
    pub instructions: u64,
    pub services: Box<S>,
}

impl Procedures {
    /// Procedures import from `from`, and have an `export` from one `i64` to another.
    pub fn new(
        cache: Option<CodeCache>,
        (from, imports): (&'static str, &[Import]),
        export: &'static str,
    ) -> Self {
        Self {
            engine: Engine::with_api(cache, |engine| guest::link(engine, from, imports)),
            export,
        }
    }

    /// Validates and compiles a module. The error is why it is no procedure.
    pub fn load(&self, bytes: Blob) -> Result<Procedure, String> {
        let module = self.engine.load(bytes).map_err(reason)?;
        let wasm = decompress(&module.bytes).expect("it was loaded");
        let sections = Sections::parse(&wasm).expect("it was loaded");
        let signature = FuncType::new([ValType::I64], [ValType::I64]);
        let function = sections
            .exported(ExternalKind::Func)
            .find(|it| it.name == self.export && *sections.function_type(it.index) == signature)
            .ok_or_else(|| format!("It exports no function `{}` from i64 to i64.", self.export))?;
        let entry = sections.entries().partition_point(|&other| other < function.index);
        let name = sections.module_name().map(Into::into);
        Ok(Procedure { module: module.clone(), entry, name })
    }

    /// The future yields once it has run for a moment, and from then on at long intervals.
    pub async fn run<S: Services>(
        &self,
        procedure: &Procedure,
        argument: u64,
        limits: Limits,
        services: Box<S>,
    ) -> Result<Returned<S>, Halt> {
        let module = &*procedure.module;
        let instance = self.engine.instance(module, &module.code, &module.initial, NOBODY);
        let mut instance = instance.map_err(|error| Halt::Trapped(reason(error)))?;
        let guest = Guest::new(instance.memories.clone(), limits)?;
        let wasm = instance.wasm.as_mut().expect("a state was loaded");
        wasm.store.data_mut().procedure = Some(Running { guest, services });
        let returned = enter(wasm, procedure, argument).await;
        let Running { mut guest, services } =
            wasm.store.data_mut().procedure.take().expect("it was put there above");

        // An instance that has failed is let go, which is simpler than knowing its heap.
        let value = returned.map_err(|error| explain(error, module))?;
        let instructions = guest.settle()?;
        if undo(&mut instance, guest, module).is_ok() {
            self.engine.retire(instance, &module.code, NOBODY);
        }
        let services = (services as Box<dyn Any>).downcast().expect("they are the same");
        Ok(Returned { value, instructions, services })
    }
}

async fn enter(
    wasm: &mut Instantiated,
    Procedure { module, entry, .. }: &Procedure,
    argument: u64,
) -> wasmtime::Result<u64> {
    if let Some(start) = module.hook(Hook::Start) {
        wasm.enter(start, module.wasm64).await?;
    }
    let function: &TypedFunc<u64, u64> = match &mut wasm.procedure {
        Some((known, function)) if known == entry => function,
        other => {
            let name = instrument::entry_name(*entry);
            &other.insert((*entry, wasm.instance.get_typed_func(&mut wasm.store, &name)?)).1
        }
    };
    function.call_async(&mut wasm.store, argument).await
}

/// Puts the heap back as the module has it.
fn undo(instance: &mut Instance, mut guest: Guest, module: &Module) -> Result<(), Error> {
    guest.heap.collect_marks();
    if instance.memories.marks().take_segment_dropped() {
        instance.wasm = None;
    }
    instance.shrink_to(module.initial.heap.bytes)?;
    let (pages, _) = instance.memories.heap().as_chunks_mut::<PAGE_SIZE>();
    for index in guest.heap.footprint.written_pages() {
        let Some(page) = pages.get_mut(index as usize) else { break };
        *page = *instance.mirror.page(index);
    }
    Ok(())
}

fn explain(error: wasmtime::Error, module: &Module) -> Halt {
    if let Some(halt) = error.downcast_ref::<Halt>() {
        return halt.clone();
    }
    let trap = error.downcast_ref::<wasmtime::Trap>().map(ToString::to_string);
    let trap = trap.unwrap_or_else(|| format!("{error:#}"));
    let mut text = trap.trim_start_matches("wasm trap: ").to_owned();
    if let Some(captured) = error.downcast_ref::<WasmBacktrace>() {
        for function in module.backtrace(captured.frames()).0.iter().take(FRAMES_SHOWN) {
            text += &format!(", in {function}");
        }
    }
    Halt::Trapped(text)
}

/// The engine's errors speak of canisters.
fn reason(error: Error) -> String {
    match error {
        Error::InvalidModule(text) | Error::Instrumentation(text) | Error::Engine(text) => text,
        other => other.to_string(),
    }
}
