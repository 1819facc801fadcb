//! Rewrites a module so that it counts its instructions and marks the memory that it touches.
//!
//! The result holds code alone. Its heap starts empty and is filled from a `WasmState`, and its
//! exports are numbered, so modules that differ only in data or in method names compile alike.

mod body;
mod marked;

use std::convert::Infallible;

use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{
    BranchHints, CodeSection, DataCountSection, DataSection, ElementSection, EntityType,
    ExportKind, ExportSection, FunctionSection, GlobalSection, ImportSection, MemorySection,
    MemoryType, TableSection, TypeSection, ValType,
};
use wasmparser::DataKind;

pub use self::body::ends_stretch;
use crate::marks;
use crate::module::sections::Sections;
use crate::module::validate::Valid;
use crate::probe::Probes;

/// The injected imports. The first is called when the counter has gone below zero, and the others
/// only by [`Probes::Calls`].
pub const REFILL: (&str, &str) = ("cannery", "refill");
pub const ENTER: (&str, &str) = ("cannery", "enter");
pub const RESUME: (&str, &str) = ("cannery", "resume");
pub const INJECTED: u32 = 3;
pub const HEAP: &str = "heap";
pub const TABLE: &str = "table";

pub fn entry_name(entry: usize) -> String {
    format!("entry {entry}")
}

pub fn global_name(index: u32) -> String {
    format!("global {index}")
}

type Result<T> = std::result::Result<T, reencode::Error<Infallible>>;

/// Where the injected functions are.
#[derive(Clone, Copy)]
struct Layout {
    wasm64: bool,
    probes: Option<Probes>,
    /// The first of the injected imports, which move every defined function up.
    refill: u32,
    enter: u32,
    resume: u32,
    mark_read: u32,
    mark_written: u32,
}

impl Layout {
    fn address_type(self) -> ValType {
        if self.wasm64 { ValType::I64 } else { ValType::I32 }
    }
}

impl Reencode for Layout {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> Result<u32> {
        Ok(index + INJECTED * u32::from(index >= self.refill))
    }
}

/// Equal for two modules only if [`instrument`] makes the same of them.
pub fn fingerprint(module: &Valid, probes: Option<Probes>) -> blake3::Hash {
    const SOURCES: [&str; 5] = [
        include_str!("mod.rs"),
        include_str!("body.rs"),
        include_str!("marked.rs"),
        include_str!("../costs.rs"),
        include_str!("../marks.rs"),
    ];
    let mut hasher = blake3::Hasher::new();
    let mut add = |bytes: &[u8]| {
        hasher.update(&bytes.len().to_le_bytes()).update(bytes);
    };
    SOURCES.iter().for_each(|source| add(source.as_bytes()));
    let sections = &module.sections;
    let shape = (sections.is_wasm64(), sections.max_heap_pages(), sections.entries(), probes);
    add(format!("{shape:?}").as_bytes());
    for (id, bytes) in &sections.verbatim {
        add(&[*id]);
        add(bytes);
    }
    passive_data(module).for_each(add);
    hasher.finalize()
}

pub fn instrument(valid: &Valid, probes: Option<Probes>) -> Result<Vec<u8>> {
    let module = &valid.sections;
    let (imported, functions) = (module.imported_functions(), module.functions.len() as u32);
    let mut layout = Layout {
        wasm64: module.is_wasm64(),
        probes,
        refill: imported,
        enter: imported + 1,
        resume: imported + 2,
        mark_read: functions + INJECTED,
        mark_written: functions + INJECTED + 1,
    };

    let mut types = TypeSection::new();
    for ty in &module.types {
        types.ty().func_type(&layout.func_type(ty.clone())?);
    }
    let (refill_type, marker_type) = (types.len(), types.len() + INJECTED);
    types.ty().function([], []);
    types.ty().function([ValType::I32], [ValType::I32]);
    types.ty().function([ValType::I32], []);
    types.ty().function([layout.address_type(); 2], []);

    let mut imports = ImportSection::new();
    for import in &module.imports {
        imports.import(import.module, import.name, layout.entity_type(import.ty)?);
    }
    for ((module, name), ty) in [REFILL, ENTER, RESUME].into_iter().zip(refill_type..) {
        imports.import(module, name, EntityType::Function(ty));
    }

    let (mut declarations, mut code) = (FunctionSection::new(), CodeSection::new());
    let (mut stretches, mut hints) = (0, BranchHints::new());
    for (body, index) in module.bodies.iter().zip(imported..) {
        declarations.function(module.functions[index as usize]);
        let parameters = module.function_type(index).params().len() as u32;
        let (function, unlikely) =
            body::rewrite(body, (index, parameters), layout, &mut stretches)?;
        code.function(&function);
        hints.function_hints(index + INJECTED, unlikely);
    }
    for writes in [false, true] {
        declarations.function(marker_type);
        code.function(&body::range_marker(writes, layout));
    }

    let mut tables = TableSection::new();
    for table in &module.tables {
        layout.parse_table(&mut tables, table.clone())?;
    }
    let mut globals = GlobalSection::new();
    for global in &module.globals {
        layout.parse_global(&mut globals, global.clone())?;
    }
    let mut elements = ElementSection::new();
    if let Some(section) = &module.elements {
        layout.parse_element_section(&mut elements, section.clone())?;
    }
    let mut data = DataSection::new();
    for segment in passive_data(valid) {
        data.passive(segment.iter().copied());
    }

    let mut output = wasm_encoder::Module::new();
    output.section(&types).section(&imports).section(&declarations).section(&tables);
    output
        .section(&memories(module, stretches))
        .section(&globals)
        .section(&exports(module, layout)?);
    output.section(&elements).section(&DataCountSection { count: data.len() });
    output.section(&hints).section(&code).section(&data);
    Ok(output.finish())
}

/// The heap, and the memory that holds the counter and the marks.
fn memories(module: &Sections, stretches: usize) -> MemorySection {
    let memory = |minimum, maximum, memory64| MemoryType {
        minimum,
        maximum: Some(maximum),
        memory64,
        shared: false,
        page_size_log2: None,
    };
    let mut memories = MemorySection::new();
    memories.memory(memory(0, module.max_heap_pages(), module.is_wasm64()));
    let pages = marks::wasm_pages(stretches);
    memories.memory(memory(pages, pages, false));
    memories
}

fn exports(module: &Sections, mut layout: Layout) -> Result<ExportSection> {
    let mut exports = ExportSection::new();
    exports.export(HEAP, ExportKind::Memory, 0);
    if !module.tables.is_empty() {
        exports.export(TABLE, ExportKind::Table, 0);
    }
    for (entry, function) in module.entries().into_iter().enumerate() {
        exports.export(&entry_name(entry), ExportKind::Func, layout.function_index(function)?);
    }
    for (index, _) in (0..).zip(&module.globals).filter(|(_, global)| global.ty.mutable) {
        exports.export(&global_name(index), ExportKind::Global, index);
    }
    Ok(exports)
}

/// The segments that code can reach. An active one is spent before any code runs, so it is empty.
fn passive_data<'a>(module: &Valid<'a>) -> impl Iterator<Item = &'a [u8]> {
    let used = &module.sections.data[..module.code.data_segments_used as usize];
    used.iter().map(|segment| match segment.kind {
        DataKind::Passive => segment.data,
        DataKind::Active { .. } => &[],
    })
}
