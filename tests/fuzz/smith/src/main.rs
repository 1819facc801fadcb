//! For each block of random bytes on stdin, writes a canister's length and the canister to stdout.

mod updates;

use std::io::{self, Read, Write};

use arbitrary::Unstructured;
use wasm_smith::{Config, InstructionKind, InstructionKinds};

const BLOCK_BYTES: usize = 20_000;
/// For loops and calls. It also keeps the stack shallow, whose depth only the instrumented run has.
const FUEL: u32 = 2_000;
const HEAP_BYTES: u64 = 4 << 20;

fn main() -> io::Result<()> {
    let mut block = vec![0; BLOCK_BYTES];
    while io::stdin().read_exact(&mut block).is_ok() {
        let module = canister(&mut Unstructured::new(&block)).unwrap_or_default();
        io::stdout().write_all(&[&(module.len() as u32).to_le_bytes()[..], &module].concat())?;
        io::stdout().flush()?;
    }
    Ok(())
}

fn canister(random: &mut Unstructured) -> arbitrary::Result<Vec<u8>> {
    use InstructionKind::*;
    // Now and then it has what mainnet refuses.
    let is_wild = random.ratio(1, 10)?;
    // With every kind, few instructions are stores, and control seldom reaches those.
    let mut tame = vec![NumericInt, Variable, Memory];
    for kind in [Numeric, Vector, Parametric, Control] {
        tame.extend(random.arbitrary::<bool>()?.then_some(kind));
    }
    let config = Config {
        allowed_instructions: if is_wild {
            InstructionKinds::all()
        } else {
            InstructionKinds::new(&tame)
        },
        reference_types_enabled: is_wild,
        disallow_traps: random.ratio(3, 4)?,
        memory64_enabled: random.arbitrary()?,
        allow_start_export: false,
        export_everything: true,
        max_imports: 0,
        min_types: 1,
        min_funcs: 1,
        max_funcs: 12,
        max_instructions: 400,
        min_globals: 1,
        max_globals: 8,
        max_data_segments: 4,
        max_element_segments: 4,
        max_table_elements: 100,
        min_memories: 1,
        max_memory32_bytes: HEAP_BYTES,
        max_memory64_bytes: HEAP_BYTES.into(),
        memory_max_size_required: true,
        exceptions_enabled: false,
        extended_const_enabled: false,
        gc_enabled: false,
        relaxed_simd_enabled: false,
        threads_enabled: false,
        ..Config::default()
    };
    let mut arguments = Unstructured::new(random.bytes(512)?);
    let mut module = wasm_smith::Module::new(config, random)?;
    module.ensure_termination(FUEL).expect("its functions are valid");
    Ok(updates::add(&module.to_bytes(), &mut arguments))
}
