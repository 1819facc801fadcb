//! One pass over a module's bytes, for validation and instrumentation to share.

use std::collections::BTreeSet;

use cannery_protocol::{MAX_WASM32_HEAP, MAX_WASM64_HEAP, WASM_PAGE};
use wasmparser::{
    BinaryReader, BinaryReaderError, Data, ElementSectionReader, Export, ExternalKind, FuncType,
    FunctionBody, Global, Import, MemoryType, Name, NameSectionReader, Parser, Payload, Table,
    TypeRef,
};

#[derive(Default)]
pub struct Sections<'a> {
    pub types: Vec<FuncType>,
    pub imports: Vec<Import<'a>>,
    /// The type of every function, imported ones first.
    pub functions: Vec<u32>,
    pub tables: Vec<Table<'a>>,
    pub memory: Option<MemoryType>,
    pub globals: Vec<Global<'a>>,
    pub exports: Vec<Export<'a>>,
    pub start: Option<u32>,
    pub elements: Option<ElementSectionReader<'a>>,
    pub bodies: Vec<FunctionBody<'a>>,
    /// The offset that DWARF's addresses count from.
    pub code_start: usize,
    pub data: Vec<Data<'a>>,
    pub custom: Vec<(&'a str, &'a [u8])>,
    /// The id and bytes of each section that goes into the compiled code as it stands.
    pub verbatim: Vec<(u8, &'a [u8])>,
}

impl<'a> Sections<'a> {
    /// Reads a module that is valid Wasm.
    pub fn parse(wasm: &'a [u8]) -> Result<Self, BinaryReaderError> {
        let mut module = Self::default();
        for payload in Parser::new(0).parse_all(wasm) {
            let payload = payload?;
            if let Some((id, range)) = payload.as_section()
                && is_compiled_verbatim(&payload)
            {
                module.verbatim.push((id, &wasm[range]));
            }
            module.add(payload)?;
        }
        Ok(module)
    }

    fn add(&mut self, payload: Payload<'a>) -> Result<(), BinaryReaderError> {
        fn all<T>(
            items: impl IntoIterator<Item = Result<T, BinaryReaderError>>,
        ) -> Result<Vec<T>, BinaryReaderError> {
            items.into_iter().collect()
        }
        match payload {
            Payload::TypeSection(types) => self.types = all(types.into_iter_err_on_gc_types())?,
            Payload::ImportSection(imports) => {
                self.imports = all(imports.into_imports())?;
                for import in &self.imports {
                    match import.ty {
                        TypeRef::Func(ty) => self.functions.push(ty),
                        TypeRef::Memory(memory) => self.memory = Some(memory),
                        _ => {}
                    }
                }
            }
            Payload::FunctionSection(functions) => self.functions.extend(all(functions)?),
            Payload::TableSection(tables) => self.tables = all(tables)?,
            Payload::MemorySection(memories) => self.memory = all(memories)?.pop().or(self.memory),
            Payload::GlobalSection(globals) => self.globals = all(globals)?,
            Payload::ExportSection(exports) => self.exports = all(exports)?,
            Payload::StartSection { func, .. } => self.start = Some(func),
            Payload::ElementSection(elements) => self.elements = Some(elements),
            Payload::CodeSectionStart { range, .. } => self.code_start = range.start,
            Payload::CodeSectionEntry(body) => self.bodies.push(body),
            Payload::DataSection(data) => self.data = all(data)?,
            Payload::CustomSection(section) => self.custom.push((section.name(), section.data())),
            _ => {}
        }
        Ok(())
    }

    /// Empty if there is no such section.
    pub fn custom(&self, name: &str) -> &'a [u8] {
        self.custom.iter().find(|it| it.0 == name).map_or(&[], |(_, content)| content)
    }

    pub fn module_name(&self) -> Option<&'a str> {
        match NameSectionReader::new(BinaryReader::new(self.custom("name"), 0)).next()? {
            Ok(Name::Module { name, .. }) => Some(name),
            _ => None,
        }
    }

    pub fn imported_functions(&self) -> u32 {
        (self.functions.len() - self.bodies.len()) as u32
    }

    pub fn function_type(&self, function: u32) -> &FuncType {
        &self.types[self.functions[function as usize] as usize]
    }

    pub fn is_wasm64(&self) -> bool {
        self.memory.is_some_and(|memory| memory.memory64)
    }

    /// The declared maximum, lowered to mainnet's.
    pub fn max_heap_pages(&self) -> u64 {
        let allowed = if self.is_wasm64() { MAX_WASM64_HEAP } else { MAX_WASM32_HEAP } / WASM_PAGE;
        self.memory.map_or(0, |memory| memory.maximum.unwrap_or(allowed).min(allowed))
    }

    pub fn exported(&self, kind: ExternalKind) -> impl Iterator<Item = &Export<'a>> {
        self.exports.iter().filter(move |export| export.kind == kind)
    }

    /// The functions that can be entered from outside, in order. Their names play no part, so
    /// modules that differ only in what they call their methods share compiled code.
    pub fn entries(&self) -> Vec<u32> {
        let exported = self.exported(ExternalKind::Func).map(|export| export.index);
        exported.chain(self.start).collect::<BTreeSet<_>>().into_iter().collect()
    }
}

fn is_compiled_verbatim(payload: &Payload) -> bool {
    use Payload::*;
    !matches!(
        payload,
        MemorySection(_)
            | ExportSection(_)
            | StartSection { .. }
            | DataCountSection { .. }
            | DataSection(_)
            | CustomSection(_)
    )
}
