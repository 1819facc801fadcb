//! Mainnet's rules for a module, checked in mainnet's order and refused in its words.

use std::collections::{BTreeMap, BTreeSet};

use cannery_protocol::{MAX_GLOBALS, MAX_METHOD_NAME, MAX_WASM64_HEAP, MIB, WASM_PAGE};
use wasmparser::{
    BinaryReaderError, ExternalKind, FuncType, Operator, Parser, Payload, RefType, TypeRef,
    ValType, Validator, WasmFeatures,
};

use super::sections::Sections;
use super::{Hook, Metadata, MethodKind, function_names};
use crate::api::Signatures;
use crate::costs;

const MAX_CODE_BYTES: u64 = 12 * MIB;
const MAX_FUNCTIONS: usize = 50_000;
const MAX_METHODS: usize = 1_000;
const MAX_FUNCTION_SIZE: u64 = 1_000_000;
const MAX_FUNCTION_COMPLEXITY: u64 = 1_000_000;
const MAX_FUNCTION_NAME: usize = MIB as usize;
const MAX_METADATA_SECTIONS: usize = 16;
const MAX_METADATA_BYTES: usize = MIB as usize;
/// Names that the replica's own instrumentation exports.
const RESERVED_EXPORTS: [&str; 6] = [
    "canister counter_instructions",
    "canister counter_dirty_pages",
    "canister counter_accessed_pages",
    "canister_start",
    "stable_memory",
    "stable_bytemap_memory",
];

/// The reason, as it follows "Canister's Wasm module is not valid: ".
#[derive(Debug)]
pub struct Invalid(pub String);

impl From<BinaryReaderError> for Invalid {
    fn from(error: BinaryReaderError) -> Self {
        Self(format!("Failed to decode wasm module: {error}"))
    }
}

macro_rules! require {
    ($condition:expr, $($reason:tt)+) => {
        if !$condition {
            return Err(Invalid(format!($($reason)+)));
        }
    };
}

pub struct Valid<'a> {
    pub sections: Sections<'a>,
    pub metadata: BTreeMap<String, Metadata>,
    pub code: CodeSummary,
}

#[derive(Default)]
pub struct CodeSummary {
    /// The operators in the module once mainnet has instrumented it, which price compiling it.
    pub instrumented_operators: u64,
    /// One more than the last data segment that the code refers to.
    pub data_segments_used: u32,
}

pub fn validate<'a>(wasm: &'a [u8], system_api: &Signatures) -> Result<Valid<'a>, Invalid> {
    check_code_size(wasm)?;
    let features = WasmFeatures::WASM2 | WasmFeatures::TAIL_CALL | WasmFeatures::MEMORY64;
    if let Err(error) = Validator::new_with_features(features).validate_all(wasm) {
        return Err(Invalid(format!("Wasmtime failed to validate wasm module {error}")));
    }
    let sections = Sections::parse(wasm)?;
    check_imports(&sections, system_api)?;
    check_exports(&sections)?;
    check_definitions(&sections)?;
    let code = check_code(&sections)?;
    let metadata = check_metadata(&sections.custom)?;
    Ok(Valid { sections, metadata, code })
}

fn check_code_size(wasm: &[u8]) -> Result<(), Invalid> {
    require!(
        wasm.starts_with(b"\0asm"),
        "Failed to decode wasm module: unsupported canister module format"
    );
    for payload in Parser::new(0).parse_all(wasm) {
        if let Payload::CodeSectionStart { size, .. } = payload? {
            require!(
                u64::from(size) <= MAX_CODE_BYTES,
                "Wasm module code section size of {size} exceeds the maximum allowed size of \
                 {MAX_CODE_BYTES}."
            );
            break;
        }
    }
    Ok(())
}

fn check_signature(name: &str, actual: &FuncType, expected: &FuncType) -> Result<(), Invalid> {
    for (part, actual, expected) in [
        ("input params", actual.params(), expected.params()),
        ("return type", actual.results(), expected.results()),
    ] {
        require!(
            actual == expected,
            "Wasm module has an invalid function signature. Expected {part} {expected:?} for \
             '{name}', got {actual:?}."
        );
    }
    Ok(())
}

fn check_imports(module: &Sections, system_api: &Signatures) -> Result<(), Invalid> {
    const INVALID: &str = "Wasm module has an invalid import section.";
    for import in &module.imports {
        let (from, name) = (import.module, import.name);
        match import.ty {
            TypeRef::Func(ty) => {
                let Some(expected) = system_api.get(name, module.is_wasm64()) else {
                    return Err(Invalid(format!(
                        "{INVALID} Module imports function '{name}' from '{from}' that is not \
                         exported by the runtime."
                    )));
                };
                require!(
                    from == system_api.module,
                    "{INVALID} Module imports function {name:?} from {from:?}, expected to be \
                     imported from one of [{:?}] instead.",
                    system_api.module
                );
                check_signature(name, &module.types[ty as usize], expected)?;
            }
            // These pass here as on mainnet, and fail there and here when nothing provides them.
            TypeRef::Table(_) => require!(
                name != "table" || from == "env",
                "{INVALID} Only tables imported from env.table are allowed."
            ),
            TypeRef::Memory(_) => require!(
                name != "memory" || from == "env",
                "{INVALID} Only memory imported from env.memory is allowed."
            ),
            _ => return Err(Invalid(format!("{INVALID} Importing globals is not allowed."))),
        }
    }
    Ok(())
}

fn check_exports(module: &Sections) -> Result<(), Invalid> {
    const INVALID: &str = "Wasm module has an invalid export section.";
    const METHODS: &str = "exported functions called `canister_update <name>`, \
        `canister_query <name>`, or `canister_composite_query <name>`";
    let mut methods = BTreeSet::new();
    for export in &module.exports {
        let name = export.name;
        require!(
            !RESERVED_EXPORTS.contains(&name),
            "{INVALID} Exporting reserved symbol {name} not allowed."
        );
        if export.kind != ExternalKind::Func || !name.starts_with("canister_") {
            continue;
        }
        match MethodKind::split(name) {
            Some((_, method)) => require!(
                methods.insert(method),
                "{INVALID} Duplicate function '{method}' exported multiple times with different \
                 call types: update, query, or composite_query."
            ),
            None => require!(
                Hook::named(name).is_some(),
                "{INVALID} Exporting reserved function '{name}' with \"canister_\" prefix"
            ),
        }
        check_signature(name, module.function_type(export.index), &FuncType::new([], []))?;
    }
    require!(
        methods.len() <= MAX_METHODS,
        "{INVALID} The number of {METHODS} exceeds {MAX_METHODS}."
    );
    require!(
        methods.iter().map(|name| name.len()).sum::<usize>() <= MAX_METHOD_NAME,
        "{INVALID} The sum of `<name>` lengths in {METHODS} exceeds {MAX_METHOD_NAME}."
    );
    Ok(())
}

fn check_definitions(module: &Sections) -> Result<(), Invalid> {
    for element in module.tables.iter().map(|table| table.ty.element_type) {
        require!(
            element == RefType::FUNCREF,
            "Wasm module has an invalid table section. Table element type must be funcref, got \
             {element:?}"
        );
    }
    let globals = module.globals.len();
    require!(
        globals <= MAX_GLOBALS,
        "Wasm module defined {globals} globals which exceeds the maximum number allowed \
         {MAX_GLOBALS}."
    );
    for ty in module.globals.iter().map(|global| global.ty.content_type) {
        require!(
            !matches!(ty, ValType::Ref(_)),
            "Wasm module has an invalid global section. Unsupported global type: {ty:?}"
        );
    }
    let functions = module.bodies.len();
    require!(
        functions <= MAX_FUNCTIONS,
        "Wasm module defined {functions} functions which exceeds the maximum number allowed \
         {MAX_FUNCTIONS}."
    );
    for (index, name) in function_names(module.custom("name")) {
        require!(
            name.len() <= MAX_FUNCTION_NAME,
            "Wasm module contains a function at index {index} with name '{name:.100}...' of size \
             {} bytes that exceeds the maximum allowed size of {MAX_FUNCTION_NAME} bytes.",
            name.len()
        );
    }
    let (pages, allowed) = (module.memory.map_or(0, |ty| ty.initial), MAX_WASM64_HEAP / WASM_PAGE);
    require!(
        pages <= allowed,
        "Wasm module declares an initial Wasm64 memory size of {pages} pages which exceeds the \
         maximum allowed size of {allowed} pages."
    );
    Ok(())
}

fn check_code(module: &Sections) -> Result<CodeSummary, Invalid> {
    // What the replica injects, in operators: to pay for a block, to check the counter after it,
    // two helper functions, and an initialiser for each global and for three of its own.
    const PAY: u64 = 4;
    const CHECK: u64 = 6;
    const HELPERS: u64 = 66;
    let wasm64 = module.is_wasm64();
    let mut summary = CodeSummary {
        instrumented_operators: HELPERS + 2 * (module.globals.len() as u64 + 3),
        ..CodeSummary::default()
    };
    for (body, index) in module.bodies.iter().zip(module.imported_functions()..) {
        let contains = || format!("Wasm module contains a function at index {index}");
        let (mut size, mut complexity, mut injected) = (0, 0, PAY + CHECK);
        let mut block_is_paid = true;
        for operator in body.get_operators_reader()? {
            let operator = operator?;
            if let Some(name) = refused(&operator) {
                return Err(Invalid(format!(
                    "{} with unsupported instruction {name}.",
                    contains()
                )));
            }
            size += 1;
            complexity += costs::complexity(&operator);
            if !block_is_paid && costs::instructions(&operator, wasm64) > 0 {
                block_is_paid = true;
                injected += PAY;
            }
            if costs::ends_block(&operator) {
                block_is_paid = matches!(operator, Operator::Loop { .. });
            }
            injected += match operator {
                Operator::Loop { .. } => PAY + CHECK,
                Operator::MemoryFill { .. } | Operator::MemoryCopy { .. } if wasm64 => 1,
                Operator::MemoryFill { .. }
                | Operator::MemoryCopy { .. }
                | Operator::MemoryInit { .. }
                | Operator::MemoryGrow { .. } => 3,
                _ => 0,
            };
            if let Operator::MemoryInit { data_index, .. } | Operator::DataDrop { data_index } =
                operator
            {
                summary.data_segments_used = summary.data_segments_used.max(data_index + 1);
            }
        }
        require!(
            complexity <= MAX_FUNCTION_COMPLEXITY,
            "{} with complexity {complexity} which exceeds the maximum complexity allowed \
             {MAX_FUNCTION_COMPLEXITY}.",
            contains()
        );
        require!(
            size <= MAX_FUNCTION_SIZE,
            "{} of size {size} that exceeds the maximum allowed size of {MAX_FUNCTION_SIZE}.",
            contains()
        );
        summary.instrumented_operators += size + injected;
    }
    Ok(summary)
}

/// Tables do not persist, so nothing may change them.
fn refused(operator: &Operator) -> Option<&'static str> {
    Some(match operator {
        Operator::TableGrow { .. } => "table.grow",
        Operator::TableSet { .. } => "table.set",
        Operator::TableFill { .. } => "table.fill",
        Operator::TableCopy { .. } => "table.copy",
        Operator::TableInit { .. } => "table.init",
        _ => return None,
    })
}

pub fn check_metadata(custom: &[(&str, &[u8])]) -> Result<BTreeMap<String, Metadata>, Invalid> {
    const INVALID: &str = "Wasm module has an invalid custom section.";
    let (mut metadata, mut bytes) = (BTreeMap::new(), 0);
    for &(section, content) in custom {
        let Some(scoped) = section.strip_prefix("icp:") else { continue };
        let Some((scope @ ("public" | "private"), name)) = scoped.split_once(' ') else {
            return Err(Invalid(format!(
                "{INVALID} Invalid custom section: Custom section '{section}' has no \
                 public/private scope defined."
            )));
        };
        require!(
            !metadata.contains_key(name),
            "{INVALID} Invalid custom section: name {name} already exists"
        );
        bytes += name.len() + content.len();
        require!(
            bytes <= MAX_METADATA_BYTES,
            "{INVALID} Invalid custom sections: total size of the custom sections exceeds the \
             maximum allowed: size {bytes} bytes, allowed {MAX_METADATA_BYTES} bytes"
        );
        let section = Metadata { public: scope == "public", content: content.into() };
        metadata.insert(name.to_owned(), section);
        require!(
            metadata.len() <= MAX_METADATA_SECTIONS,
            "Wasm module defined {} custom sections which exceeds the maximum number allowed \
             {MAX_METADATA_SECTIONS}.",
            metadata.len()
        );
    }
    Ok(metadata)
}
