//! A canister's module: checked, compiled, and described.

pub(crate) mod sections;
pub(crate) mod validate;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::io::Read;
use std::sync::{Arc, OnceLock};

use cannery_protocol::{Blob, MAX_MODULE_BYTES, WASM_PAGE};
use wasmparser::{
    BinaryReader, ConstExpr, DataKind, ExternalKind, Name, NameSectionReader, Operator, Parser,
    Payload,
};

use self::sections::Sections;
use self::validate::{Invalid, Valid};
use crate::engine::Code;
use crate::error::CallStack;
use crate::probe::Symbols;
use crate::{Entry, Error, Global, Memory, WasmState, instrument};

pub struct Module {
    /// As installed, so perhaps compressed.
    pub bytes: Blob,
    /// The SHA-256 of those bytes.
    pub hash: [u8; 32],
    pub wasm64: bool,
    pub metadata: BTreeMap<String, Metadata>,
    /// The heap and globals before the start function has run.
    pub initial: WasmState,
    /// The size that mainnet prices compilation by.
    pub operators: u64,
    methods: BTreeMap<String, (MethodKind, Entry)>,
    hooks: BTreeMap<Hook, Entry>,
    /// The Wasm index of each global in a `WasmState`.
    pub(crate) global_indices: Vec<u32>,
    pub(crate) has_memory: bool,
    pub(crate) code: Arc<Code>,
    /// By `Probes`, and made when first wanted, as the symbols are.
    pub(crate) probed: [OnceLock<Result<Arc<Code>, Error>>; 2],
    symbols: OnceLock<Arc<Symbols>>,
    pub(crate) has_dwarf: bool,
    imported_functions: u32,
    name_section: Box<[u8]>,
}

/// An `icp:public` or `icp:private` custom section.
#[derive(Clone, Debug)]
pub struct Metadata {
    pub public: bool,
    pub content: Blob,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MethodKind {
    Update,
    Query,
    CompositeQuery,
}

/// The functions that the system calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hook {
    Start,
    Init,
    PreUpgrade,
    PostUpgrade,
    InspectMessage,
    Heartbeat,
    GlobalTimer,
    LowMemory,
}

impl Module {
    pub(crate) fn new(
        bytes: Blob,
        hash: [u8; 32],
        Valid { sections, metadata, code: summary }: Valid,
        code: Arc<Code>,
    ) -> Result<Self, Error> {
        let entries = sections.entries();
        let entry = |function| Entry::Export(entries.partition_point(|&other| other < function));
        let (mut methods, mut hooks) = (BTreeMap::new(), BTreeMap::new());
        for export in sections.exported(ExternalKind::Func) {
            if let Some((kind, name)) = MethodKind::split(export.name) {
                methods.insert(name.to_owned(), (kind, entry(export.index)));
            }
            hooks.extend(Hook::named(export.name).map(|hook| (hook, entry(export.index))));
        }
        hooks.extend(sections.start.map(|function| (Hook::Start, entry(function))));

        let global_indices = persistent_globals(&sections);
        let initial_value = |&index: &u32| constant(&sections.globals[index as usize].init_expr);
        Ok(Self {
            bytes,
            hash,
            wasm64: sections.is_wasm64(),
            metadata,
            initial: WasmState {
                heap: initial_heap(&sections)?,
                stable: Memory::default(),
                globals: global_indices.iter().map(initial_value).collect(),
            },
            operators: summary.instrumented_operators,
            methods,
            hooks,
            global_indices,
            has_memory: sections.memory.is_some(),
            code,
            probed: Default::default(),
            symbols: OnceLock::new(),
            has_dwarf: !sections.custom(".debug_line").is_empty(),
            imported_functions: sections.imported_functions(),
            name_section: sections.custom("name").into(),
        })
    }

    pub fn method(&self, name: &str) -> Option<(MethodKind, Entry)> {
        self.methods.get(name).copied()
    }

    pub fn methods(&self) -> impl Iterator<Item = (&str, MethodKind)> {
        self.methods.iter().map(|(name, (kind, _))| (&**name, *kind))
    }

    pub fn method_at(&self, entry: Entry) -> Option<&str> {
        let Entry::Export(export) = entry else { return None };
        let mut methods = self.methods.iter();
        methods
            .find(|(_, it)| matches!(it.1, Entry::Export(other) if other == export))
            .map(|it| &**it.0)
    }

    pub fn hook(&self, hook: Hook) -> Option<Entry> {
        self.hooks.get(&hook).copied()
    }

    /// A heap from elsewhere, as this module sees it: no smaller than the size that it declares.
    pub fn adopt_heap(&self, heap: &Memory) -> Memory {
        Memory { pages: heap.pages.clone(), bytes: heap.bytes.max(self.initial.heap.bytes) }
    }

    pub fn is_stand_in(&self) -> bool {
        self.metadata.contains_key(crate::stand_in::SECTION)
    }

    pub fn metadata_bytes(&self) -> u64 {
        self.metadata
            .iter()
            .map(|(name, section)| (name.len() + section.content.len()) as u64)
            .sum()
    }

    pub(crate) fn symbols(&self) -> Arc<Symbols> {
        let read = || {
            let wasm = decompress(&self.bytes).expect("it was loaded");
            Symbols::new(&Sections::parse(&wasm).expect("it was loaded"), &self.initial.heap).into()
        };
        self.symbols.get_or_init(read).clone()
    }

    /// Names the frames of the instrumented code, whose own functions follow the injected imports.
    pub(crate) fn backtrace(&self, frames: &[wasmtime::FrameInfo]) -> CallStack {
        let original =
            |index: u32| index - instrument::INJECTED * u32::from(index > self.imported_functions);
        let indices: Vec<u32> = frames.iter().map(|frame| original(frame.func_index())).collect();
        let names: BTreeMap<u32, &str> = function_names(&self.name_section)
            .filter(|(index, _)| indices.contains(index))
            .collect();
        if names.is_empty() {
            return CallStack::default();
        }
        let describe = |index| match names.get(index) {
            Some(name) => format!("{:#}", rustc_demangle::demangle(name)),
            None => format!("unknown function at index {index}"),
        };
        CallStack(indices.iter().map(describe).collect())
    }
}

/// In a state's hash and in its file, a module stands as its own hash.
impl serde::Serialize for Module {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.hash.serialize(serializer)
    }
}

impl MethodKind {
    /// Takes an export's name apart into the kind and name of a method.
    fn split(export: &str) -> Option<(Self, &str)> {
        let (prefix, name) = export.split_once(' ')?;
        let kind = match prefix {
            "canister_update" => Self::Update,
            "canister_query" => Self::Query,
            "canister_composite_query" => Self::CompositeQuery,
            _ => return None,
        };
        Some((kind, name))
    }
}

impl fmt::Display for MethodKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Update => "update",
            Self::Query => "query",
            Self::CompositeQuery => "composite_query",
        })
    }
}

impl Hook {
    fn named(export: &str) -> Option<Self> {
        Some(match export {
            "canister_init" => Self::Init,
            "canister_pre_upgrade" => Self::PreUpgrade,
            "canister_post_upgrade" => Self::PostUpgrade,
            "canister_inspect_message" => Self::InspectMessage,
            "canister_heartbeat" => Self::Heartbeat,
            "canister_global_timer" => Self::GlobalTimer,
            "canister_on_low_wasm_memory" => Self::LowMemory,
            _ => return None,
        })
    }
}

impl From<Invalid> for Error {
    fn from(Invalid(reason): Invalid) -> Self {
        Self::InvalidModule(reason)
    }
}

/// The metadata of a module that may be compressed, without validating or compiling its code.
pub fn read_metadata(bytes: &[u8]) -> Result<BTreeMap<String, Metadata>, Error> {
    let wasm = decompress(bytes)?;
    let mut custom = Vec::new();
    for payload in Parser::new(0).parse_all(&wasm) {
        if let Payload::CustomSection(section) = payload.map_err(Invalid::from)? {
            custom.push((section.name(), section.data()));
        }
    }
    Ok(validate::check_metadata(&custom)?)
}

/// Unpacks a gzipped module, never beyond the limit on a module's size.
pub(crate) fn decompress(bytes: &[u8]) -> Result<Cow<'_, [u8]>, Invalid> {
    let too_large = |size: u64| {
        Invalid(format!(
            "Wasm module size of {size} exceeds the maximum allowed size of {MAX_MODULE_BYTES}."
        ))
    };
    let [0x1f, 0x8b, 0x08, .., a, b, c, d] = *bytes else {
        let size = bytes.len() as u64;
        return if size > MAX_MODULE_BYTES { Err(too_large(size)) } else { Ok(bytes.into()) };
    };
    let declared = u64::from(u32::from_le_bytes([a, b, c, d]));
    if declared > MAX_MODULE_BYTES {
        return Err(too_large(declared));
    }
    let mut wasm = Vec::new();
    match flate2::read::GzDecoder::new(bytes).take(declared + 1).read_to_end(&mut wasm) {
        Ok(size) if size as u64 == declared => Ok(wasm.into()),
        Ok(_) => Err(Invalid(format!(
            "Failed to decode wasm module: specified uncompressed size {declared} does not match \
             extracted size"
        ))),
        Err(error) => Err(Invalid(format!("Failed to decode wasm module: {error}"))),
    }
}

fn persistent_globals(module: &Sections) -> Vec<u32> {
    let mut indices: Vec<u32> =
        module.exported(ExternalKind::Global).map(|export| export.index).collect();
    let hidden: Vec<u32> = (0..)
        .zip(&module.globals)
        .filter(|(index, global)| global.ty.mutable && !indices.contains(index))
        .map(|(index, _)| index)
        .collect();
    indices.extend(hidden);
    indices
}

fn initial_heap(module: &Sections) -> Result<Memory, Error> {
    let bytes = module.memory.map_or(0, |memory| memory.initial * WASM_PAGE);
    let mut heap = Memory { bytes, ..Memory::default() };
    for (offset, data) in active_segments(module) {
        let length = data.len();
        if offset.saturating_add(length as u64) > bytes {
            return Err(Error::Instrumentation(format!(
                "Wasm module has invalid data segment of {length} bytes at {offset}."
            )));
        }
        heap.pages.write(offset, data);
    }
    Ok(heap)
}

/// Each after its address.
pub(crate) fn active_segments<'a>(module: &Sections<'a>) -> impl Iterator<Item = (u64, &'a [u8])> {
    module.data.iter().filter_map(|segment| {
        let DataKind::Active { offset_expr, .. } = &segment.kind else { return None };
        match constant(offset_expr) {
            Global::I32(offset) => Some((u64::from(offset as u32), segment.data)),
            Global::I64(offset) => Some((offset as u64, segment.data)),
            _ => unreachable!("offsets are integers"),
        }
    })
}

/// With no imported globals and no extended constants, a valid expression is a single number.
fn constant(expression: &ConstExpr) -> Global {
    match expression.get_operators_reader().read() {
        Ok(Operator::I32Const { value }) => Global::I32(value),
        Ok(Operator::I64Const { value }) => Global::I64(value),
        Ok(Operator::F32Const { value }) => Global::F32(value.bits()),
        Ok(Operator::F64Const { value }) => Global::F64(value.bits()),
        Ok(Operator::V128Const { value }) => Global::V128(value.i128() as u128),
        other => unreachable!("validation let through {other:?}"),
    }
}

/// Names are optional, so a malformed section is read as far as it goes.
pub(crate) fn function_names(section: &[u8]) -> impl Iterator<Item = (u32, &str)> {
    NameSectionReader::new(BinaryReader::new(section, 0))
        .map_while(Result::ok)
        .filter_map(|names| if let Name::Function(map) = names { Some(map) } else { None })
        .flat_map(|map| map.into_iter().map_while(Result::ok))
        .map(|naming| (naming.index, naming.name))
}
