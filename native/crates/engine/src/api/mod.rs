//! The System API, `ic0`, filed by family as in the interface specification.
//!
//! Each function begins with [`Host::enter`], which names its contexts and its price.

mod calls;
mod canister;
mod cycles;
mod debug;
mod message;
mod stable;

use std::collections::BTreeMap;
use std::marker::PhantomData;

use wasmparser::{FuncType, ValType};
use wasmtime::{Caller, Linker, WasmRet, WasmTy};

use crate::context::Contexts;
use crate::host::{Host, Result, within};
use crate::instance::Slot;
use crate::{Invocation, Reads, instrument};

/// The price of a call that has no other.
const CALL: usize = 500;
/// The price of a byte that leaves the canister.
const SENT_BYTE: usize = 50;

pub struct SystemApi {
    /// For wasm32 and for wasm64.
    pub linkers: [Linker<Slot>; 2],
    pub signatures: Signatures,
}

pub struct Signatures {
    /// What they are imported from.
    pub module: &'static str,
    pub by_width: [BTreeMap<&'static str, FuncType>; 2],
}

impl Signatures {
    pub fn get(&self, name: &str, wasm64: bool) -> Option<&FuncType> {
        self.by_width[usize::from(wasm64)].get(name)
    }
}

impl SystemApi {
    pub fn new(engine: &wasmtime::Engine) -> Self {
        let (mut narrow, wide) = (Api::<u32>::new(engine), Api::<u64>::new(engine));
        cycles::define_wasm32_only(&mut narrow);
        stable::define_wasm32_only(&mut narrow);
        Self {
            linkers: [narrow.linker, wide.linker],
            signatures: Signatures {
                module: "ic0",
                by_width: [narrow.signatures, wide.signatures],
            },
        }
    }

    pub fn linker(&self, wasm64: bool) -> &Linker<Slot> {
        &self.linkers[usize::from(wasm64)]
    }
}

/// The API for modules whose addresses are an `I`. In its functions, `usize` stands for that type.
struct Api<I> {
    linker: Linker<Slot>,
    signatures: BTreeMap<&'static str, FuncType>,
    width: PhantomData<I>,
}

impl<I: Width> Api<I> {
    fn new(engine: &wasmtime::Engine) -> Self {
        let mut api =
            Self { linker: Linker::new(engine), signatures: BTreeMap::new(), width: PhantomData };
        let (module, name) = instrument::REFILL;
        api.linker
            .func_wrap_async(module, name, |mut caller: Caller<Slot>, (): ()| {
                Box::new(async move {
                    wasmtime::Result::<()>::Ok(caller.data_mut().host().refill().await?)
                })
            })
            .expect("names are unique");
        api.define_probes().expect("names are unique");
        message::define(&mut api);
        canister::define(&mut api);
        calls::define(&mut api);
        cycles::define(&mut api);
        stable::define(&mut api);
        debug::define(&mut api);
        api
    }

    fn define_probes(&mut self) -> wasmtime::Result<()> {
        let enter = |mut caller: Caller<Slot>, function: u32| {
            let (profiler, heap) = caller.data_mut().host().probe();
            profiler.enter(function, heap)
        };
        let resume = |mut caller: Caller<Slot>, node: u32| {
            let (profiler, heap) = caller.data_mut().host().probe();
            profiler.resume(node, heap);
        };
        self.linker.func_wrap(instrument::ENTER.0, instrument::ENTER.1, enter)?;
        self.linker.func_wrap(instrument::RESUME.0, instrument::RESUME.1, resume).map(drop)
    }

    fn define<Params>(&mut self, name: &'static str, function: impl HostFunction<I, Params>) {
        let signature = function.link(&mut self.linker, name);
        self.signatures.insert(name, signature);
    }

    /// The `_size` and `_copy` functions of a blob. Errors call the blob `noun`.
    fn define_blob(
        &mut self,
        [size, copy]: [&'static str; 2],
        noun: &str,
        allowed: Contexts,
        blob: fn(&Invocation) -> Option<&[u8]>,
    ) {
        let (heap, source) = (format!("ic0.{copy} heap"), format!("ic0.{copy} {noun}"));
        self.define(size, move |host: &mut Host| {
            host.enter(allowed, CALL)?;
            blob(&host.invocation).map(<[u8]>::len).ok_or_else(|| host.invocation.refusal(size))
        });
        self.define(copy, move |host: &mut Host, dst: usize, offset: usize, size: usize| {
            host.enter(allowed, CALL.saturating_add(size))?;
            let blob = blob(&host.invocation).ok_or_else(|| host.invocation.refusal(copy))?;
            copy_out(&mut host.heap, [&heap, &source], blob, dst, offset, size)
        });
    }
}

/// Copies part of `blob` to the heap. Errors name the heap and the blob as `what` does.
fn copy_out(
    heap: &mut crate::host::Heap,
    what: [&str; 2],
    blob: &[u8],
    dst: usize,
    offset: usize,
    size: usize,
) -> Result<()> {
    heap.check(what[0], dst, size)?;
    let part = &blob[within(what[1], offset, size, blob.len())?];
    heap.write(what[0], dst, size)?.copy_from_slice(part);
    Ok(())
}

/// The price of a call that sends `bytes` out of the canister.
fn sending(bytes: usize) -> usize {
    CALL.saturating_add(SENT_BYTE.saturating_mul(bytes))
}

/// `u32` or `u64`, as the type of addresses.
trait Width: WasmTy + Copy + Into<u64> + TryFrom<usize> + 'static {
    const TYPE: ValType;
}

impl Width for u32 {
    const TYPE: ValType = ValType::I32;
}

impl Width for u64 {
    const TYPE: ValType = ValType::I64;
}

/// A parameter or result of a host function.
trait Value<I> {
    type Wasm: WasmRet + 'static;
    const TYPE: Option<ValType>;
    fn lift(value: Self::Wasm) -> Self;
    fn lower(self) -> Self::Wasm;
}

impl<I: Width> Value<I> for usize {
    type Wasm = I;
    const TYPE: Option<ValType> = Some(I::TYPE);

    fn lift(value: I) -> Self {
        value.into() as usize
    }

    fn lower(self) -> I {
        self.try_into().ok().expect("no blob is as large as the address space")
    }
}

macro_rules! plain_values {
    ($($rust:ty: $wasm:expr),*) => {$(
        impl<I> Value<I> for $rust {
            type Wasm = Self;
            const TYPE: Option<ValType> = $wasm;

            fn lift(value: Self) -> Self {
                value
            }

            fn lower(self) -> Self {
                self
            }
        }
    )*};
}

plain_values!((): None, u32: Some(ValType::I32), u64: Some(ValType::I64));

trait HostFunction<I, Params> {
    fn link(self, linker: &mut Linker<Slot>, name: &'static str) -> FuncType;
}

macro_rules! host_functions {
    ($(($($value:ident: $Type:ident),*))*) => {$(
        impl<I, Function, Output, $($Type),*> HostFunction<I, ($($Type,)*)> for Function
        where
            Function: Fn(&mut Host, $($Type),*) -> Result<Output> + Send + Sync + 'static,
            Output: Value<I>,
            $($Type: Value<I, Wasm: WasmTy>,)*
        {
            fn link(self, linker: &mut Linker<Slot>, name: &'static str) -> FuncType {
                let reads = Reads::by(name);
                let serve = move |mut caller: Caller<Slot>, $($value: $Type::Wasm),*| {
                    let host = caller.data_mut().host();
                    host.function = name;
                    host.reads |= reads;
                    host.take_over_counter();
                    let result = self(host, $($Type::lift($value)),*);
                    host.hand_back_counter();
                    wasmtime::Result::<Output::Wasm>::Ok(result?.lower())
                };
                linker.func_wrap("ic0", name, serve).expect("names are unique");
                let parameters: &[Option<ValType>] = &[$($Type::TYPE),*];
                FuncType::new(parameters.iter().flatten().copied(), Output::TYPE)
            }
        }
    )*};
}

host_functions! {
    ()
    (a: A)
    (a: A, b: B)
    (a: A, b: B, c: C)
    (a: A, b: B, c: C, d: D)
    (a: A, b: B, c: C, d: D, e: E)
    (a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H)
}
