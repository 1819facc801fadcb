//! Mainnet's price for each Wasm operator, and its rule for where a basic block ends.

use wasmparser::MemArg;
use wasmparser::Operator::{self, *};

/// Entering a function costs this much on top of its first block.
pub const FUNCTION_ENTRY: u64 = 1;

/// A block is paid for in full on entry; the operator that ends it is priced into it.
pub fn ends_block(operator: &Operator) -> bool {
    matches!(
        operator,
        Loop { .. }
            | If { .. }
            | Else
            | End
            | Br { .. }
            | BrIf { .. }
            | BrTable { .. }
            | Return
            | Unreachable
            | ReturnCall { .. }
            | ReturnCallIndirect { .. }
    )
}

/// An operator that reads or writes a fixed number of bytes.
#[derive(Clone, Copy)]
pub struct Access {
    pub memarg: MemArg,
    pub writes: bool,
    /// The type of the operand that lies above the address, if there is one.
    pub operand: Option<wasm_encoder::ValType>,
}

#[rustfmt::skip]
pub fn memory_access(operator: &Operator) -> Option<Access> {
    use wasm_encoder::ValType::{F32, F64, I32, I64, V128};
    let (memarg, writes, operand) = match *operator {
        I32Load { memarg } | I64Load { memarg } | F32Load { memarg } | F64Load { memarg }
        | I32Load8S { memarg } | I32Load8U { memarg } | I32Load16S { memarg }
        | I32Load16U { memarg } | I64Load8S { memarg } | I64Load8U { memarg }
        | I64Load16S { memarg } | I64Load16U { memarg } | I64Load32S { memarg }
        | I64Load32U { memarg } | V128Load { memarg } | V128Load8x8S { memarg }
        | V128Load8x8U { memarg } | V128Load16x4S { memarg } | V128Load16x4U { memarg }
        | V128Load32x2S { memarg } | V128Load32x2U { memarg } | V128Load8Splat { memarg }
        | V128Load16Splat { memarg } | V128Load32Splat { memarg } | V128Load64Splat { memarg }
        | V128Load32Zero { memarg } | V128Load64Zero { memarg } => (memarg, false, None),
        V128Load8Lane { memarg, .. } | V128Load16Lane { memarg, .. }
        | V128Load32Lane { memarg, .. } | V128Load64Lane { memarg, .. } => {
            (memarg, false, Some(V128))
        }
        I32Store { memarg } | I32Store8 { memarg } | I32Store16 { memarg } => {
            (memarg, true, Some(I32))
        }
        I64Store { memarg } | I64Store8 { memarg } | I64Store16 { memarg }
        | I64Store32 { memarg } => (memarg, true, Some(I64)),
        F32Store { memarg } => (memarg, true, Some(F32)),
        F64Store { memarg } => (memarg, true, Some(F64)),
        V128Store { memarg } | V128Store8Lane { memarg, .. } | V128Store16Lane { memarg, .. }
        | V128Store32Lane { memarg, .. } | V128Store64Lane { memarg, .. } => {
            (memarg, true, Some(V128))
        }
        _ => return None,
    };
    Some(Access { memarg, writes, operand })
}

/// The instructions that an operator costs. Bulk operators also pay 1 for each byte.
#[rustfmt::skip]
pub fn instructions(operator: &Operator, wasm64: bool) -> u64 {
    match operator {
        Block { .. } | Loop { .. } | Else | End => 0,
        If { .. } | Br { .. } | BrIf { .. } | BrTable { .. } => 2,
        ReturnCall { .. } => 3,
        Call { .. } => 5,
        CallIndirect { .. } => 10,
        ReturnCallIndirect { .. } => 60,

        GlobalGet { .. } | GlobalSet { .. } => 2,
        TableGet { .. } | RefIsNull => 5,
        MemorySize { .. } => 20,
        TableSize { .. } | MemoryFill { .. } | MemoryCopy { .. } | MemoryInit { .. } => 100,
        RefFunc { .. } => 130,
        MemoryGrow { .. } | DataDrop { .. } | ElemDrop { .. } => 300,

        I32DivS | I32DivU | I32RemS | I32RemU | I64DivS | I64DivU | I64RemS | I64RemU => 10,

        F32Add | F32Sub | F32Mul | F32Ceil | F32Floor | F32Trunc | F32Nearest | F32Copysign
        | F64Add | F64Sub | F64Mul | F64Ceil | F64Floor | F64Trunc | F64Nearest => 2,
        F32Eq | F32Ne | F32Lt | F32Gt | F32Le | F32Ge | F32Div
        | F64Eq | F64Ne | F64Lt | F64Gt | F64Le | F64Ge | F64Copysign
        | F32ConvertI32S | F32ConvertI64S | F64ConvertI32S | F64ConvertI64S => 3,
        F64Div | F32Sqrt => 5,
        F64Sqrt => 8,
        F32ConvertI32U | F32ConvertI64U | F64ConvertI32U | F64ConvertI64U => 16,
        F32Min | F32Max | F64Min | F64Max => 18,
        _ if truncates(operator) || truncates_saturating(operator) => 20,

        I8x16LtU | I8x16GtU | I16x8LtU | I16x8GtU | I32x4LtU | I32x4GtU
        | I8x16ShrU | I16x8Shl | I16x8ShrS | I16x8ShrU | I32x4Shl | I32x4ShrS | I32x4ShrU
        | I64x2Shl | I64x2ShrU | I32x4Mul | I16x8ExtAddPairwiseI8x16U
        | I16x8ExtMulHighI8x16S | I16x8ExtMulHighI8x16U | I32x4ExtMulLowI16x8S
        | I32x4ExtMulLowI16x8U | I32x4ExtMulHighI16x8S | I32x4ExtMulHighI16x8U
        | F32x4Ceil | F32x4Floor | F32x4Trunc | F32x4Nearest | F32x4Abs | F32x4Neg
        | F64x2Ceil | F64x2Floor | F64x2Trunc | F64x2Nearest | F64x2Abs | F64x2Neg
        | F32x4Add | F32x4Sub | F32x4Mul | F64x2Add | F64x2Sub | F64x2Mul
        | I32x4TruncSatF32x4S | I32x4TruncSatF64x2SZero => 2,
        I8x16Shuffle { .. } | I8x16Popcnt | I8x16Shl | I8x16ShrS | I64x2ShrS
        | I32x4ExtAddPairwiseI16x8U | I32x4TruncSatF64x2UZero => 3,
        I64x2Mul | F32x4Min | F32x4Max | F64x2Min | I32x4TruncSatF32x4U | F32x4ConvertI32x4U => 4,
        F32x4Sqrt | F64x2Max => 5,
        F32x4Div => 10,
        F64x2Div => 12,
        F64x2Sqrt => 14,

        _ if wasm64 && memory_access(operator).is_some() => 2,
        _ => 1,
    }
}

/// An operator's weight in the limit on how hard a function may be to compile.
#[rustfmt::skip]
pub fn complexity(operator: &Operator) -> u64 {
    match operator {
        Block { .. } | Loop { .. } | If { .. } | Br { .. } | BrIf { .. } | BrTable { .. }
        | Call { .. } | CallIndirect { .. } | MemoryGrow { .. } => 50,
        TableGet { .. } => 14,
        RefFunc { .. } => 8,
        RefIsNull => 6,
        I64ExtendI32S | I64ExtendI32U | F32DemoteF64
        | F32ConvertI32S | F32ConvertI32U | F32ConvertI64S | F32ConvertI64U
        | F64ConvertI32S | F64ConvertI32U | F64ConvertI64S | F64ConvertI64U => 5,
        _ if truncates(operator) => 5,
        F32Abs | F32Neg | F64Abs | F64Neg | MemoryCopy { .. } => 4,
        I32Load { .. } | I64Load { .. } | F32Load { .. } | F64Load { .. }
        | I32Load8S { .. } | I32Load8U { .. } | I32Load16S { .. } | I32Load16U { .. }
        | I64Load8S { .. } | I64Load8U { .. } | I64Load16S { .. } | I64Load16U { .. }
        | I64Load32S { .. } | I64Load32U { .. }
        | F32Copysign | F64Copysign | F64Eq | MemoryFill { .. } => 3,
        _ if divides(operator) || truncates_saturating(operator) => 3,
        I32Store { .. } | I32Store8 { .. } | I32Store16 { .. } | F32Store { .. } | F64Store { .. }
        | I64Store { .. } | I64Store8 { .. } | I64Store16 { .. } | I64Store32 { .. }
        | I32Eqz | I32Eq | I32Ne | I32LtS | I32LtU | I32GtS | I32GtU | I32LeS | I32LeU | I32GeS
        | I32GeU | I64Eqz | I64Eq | I64Ne | I64LtS | I64LtU | I64GtS | I64GtU | I64LeS | I64LeU
        | I64GeS | I64GeU | F32Eq | F32Ne | F32Lt | F32Gt | F32Le | F32Ge | F64Ne | F64Lt | F64Gt
        | F64Le | F64Ge | F32Ceil | F32Floor | F32Trunc | F32Sqrt | F64Ceil | F64Floor | F64Trunc
        | F64Sqrt | I32ReinterpretF32 | I64ReinterpretF64 | F32ReinterpretI32 | F64ReinterpretI64
        | I32WrapI64 | I32Extend8S | I32Extend16S | I64Extend8S | I64Extend16S | I64Extend32S
        | F64PromoteF32 | GlobalGet { .. } | Select | I32Popcnt | I64Popcnt | MemorySize { .. } => 2,
        _ => 1,
    }
}

pub fn divides(operator: &Operator) -> bool {
    matches!(
        operator,
        I32DivS | I32DivU | I32RemS | I32RemU | I64DivS | I64DivU | I64RemS | I64RemU
    )
}

#[rustfmt::skip]
pub fn truncates(operator: &Operator) -> bool {
    matches!(
        operator,
        I32TruncF32S | I32TruncF32U | I32TruncF64S | I32TruncF64U
        | I64TruncF32S | I64TruncF32U | I64TruncF64S | I64TruncF64U
    )
}

#[rustfmt::skip]
fn truncates_saturating(operator: &Operator) -> bool {
    matches!(
        operator,
        I32TruncSatF32S | I32TruncSatF32U | I32TruncSatF64S | I32TruncSatF64U
        | I64TruncSatF32S | I64TruncSatF32U | I64TruncSatF64S | I64TruncSatF64U
    )
}
