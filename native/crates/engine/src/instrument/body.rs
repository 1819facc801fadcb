//! Instruments one function.
//!
//! The instructions left are kept in a local, and written to the counter in the marks memory only
//! by blocks in which someone else could come to look: those that call, return or may trap.
//!
//! Memory is marked after it is accessed, so only accesses that succeed leave a mark, and their
//! addresses are known to be in bounds. `marks` describes what the marks mean.

use wasm_encoder::reencode::Reencode;
use wasm_encoder::{BlockType, BranchHint, Function, InstructionSink, MemArg, ValType};
use wasmparser::{FunctionBody, Operator};

use super::marked::{self, Unmarked};
use super::{Layout, Result};
use crate::costs::{self, Access};
use crate::marks::{self, PAGE_BITS, REGION_BITS};
use crate::probe::Probes;

/// Beyond every instruction limit, yet too small to wrap the counter.
const LARGEST_CHARGE: i64 = 1 << 62;

const UNLIKELY: u32 = 0;

/// The locals added to a function, in the order they are declared.
#[derive(Clone, Copy)]
enum Local {
    Left,
    Address,
    Source,
    Length,
    Mark,
    Unit,
    I32,
    I64,
    F32,
    F64,
    V128,
    /// What the host knows this call by. Only code with probes for calls has it.
    Frame,
}

struct Writer {
    function: Function,
    layout: Layout,
    first_local: u32,
    /// For each access to memory that is yet to be written.
    unmarked: std::vec::IntoIter<Unmarked>,
    hints: Vec<BranchHint>,
}

/// Unlike a block that is paid for, a stretch ends at a call, which may never return.
pub fn ends_stretch(operator: &Operator) -> bool {
    costs::ends_block(operator) || is_call(operator)
}

/// `stretches` numbers those that count their runs.
pub fn rewrite(
    body: &FunctionBody,
    (index, parameters): (u32, u32),
    mut layout: Layout,
    stretches: &mut usize,
) -> Result<(Function, Vec<BranchHint>)> {
    let mut locals = Vec::new();
    for group in body.get_locals_reader()? {
        let (count, ty) = group?;
        locals.push((count, layout.val_type(ty)?));
    }
    let mut writer = Writer::new(parameters, locals, layout);
    let operators: Vec<Operator> =
        body.get_operators_reader()?.into_iter().collect::<wasmparser::Result<_>>()?;
    writer.unmarked = marked::analyse(&operators).into_iter();

    if layout.probes == Some(Probes::Calls) {
        let frame = writer.local(Local::Frame);
        writer.code().i32_const(index as i32).call(layout.enter).local_set(frame);
    }
    writer.load_counter();
    let (mut surcharge, mut checked, mut depth) = (costs::FUNCTION_ENTRY, true, 0);
    for block in operators.split_inclusive(costs::ends_block) {
        let cost = block.iter().map(|op| costs::instructions(op, layout.wasm64)).sum::<u64>();
        writer.pay(cost + std::mem::take(&mut surcharge));
        if checked {
            writer.check();
        }
        let mut observable = false;
        for operator in block {
            observable |= is_observable(operator, depth);
            depth += nesting(operator);
        }
        if observable {
            writer.store_counter();
        }
        for stretch in block.split_inclusive(is_call) {
            if layout.probes == Some(Probes::Stretches) {
                writer.count_run(*stretches);
                *stretches += 1;
            }
            stretch.iter().try_for_each(|operator| writer.operator(operator))?;
        }
        checked = matches!(block.last(), Some(Operator::Loop { .. }));
    }
    Ok((writer.function, writer.hints))
}

/// A function of an address and a length that marks that range, for the bulk operators.
pub fn range_marker(writes: bool, layout: Layout) -> Function {
    let (address, length) = (0, 1);
    let bits = if writes { PAGE_BITS } else { REGION_BITS };
    let mut writer = Writer::new(2, Vec::new(), layout);
    let (unit, last) = (writer.local(Local::Unit), writer.local(Local::I32));

    writer.code().local_get(length);
    writer.either(|code| code.i32_eqz(), |code| code.i64_eqz()).br_if(0);
    writer.unit_of(address, 0, bits).local_set(unit).local_get(address).local_get(length);
    writer.either(|code| code.i32_add(), |code| code.i64_add()).local_set(address);
    writer.unit_of(address, -1, bits).local_set(last);

    writer.code().loop_(BlockType::Empty).local_get(unit).i32_const(1).i32_shl();
    writer.mark(writes);
    let mut code = writer.code();
    code.local_get(unit).i32_const(1).i32_add().local_tee(unit);
    code.local_get(last).i32_le_u().br_if(0).end().end();
    writer.function
}

impl Writer {
    fn new(parameters: u32, mut locals: Vec<(u32, ValType)>, layout: Layout) -> Self {
        use ValType::{F32, F64, I32, I64, V128};
        let first_local = parameters + locals.iter().map(|(count, _)| count).sum::<u32>();
        let address = layout.address_type();
        let added = [I64, address, address, address, I32, I32, I32, I64, F32, F64, V128];
        locals.extend(added.map(|ty| (1, ty)));
        locals.extend((layout.probes == Some(Probes::Calls)).then_some((1, I32)));
        let (unmarked, hints) = Default::default();
        Self { function: Function::new(locals), layout, first_local, unmarked, hints }
    }

    fn code(&mut self) -> InstructionSink<'_> {
        self.function.instructions()
    }

    fn local(&self, local: Local) -> u32 {
        self.first_local + local as u32
    }

    /// Writes the code for this module's width of address.
    fn either(
        &mut self,
        wasm32: impl for<'a, 'b> FnOnce(&'a mut InstructionSink<'b>) -> &'a mut InstructionSink<'b>,
        wasm64: impl for<'a, 'b> FnOnce(&'a mut InstructionSink<'b>) -> &'a mut InstructionSink<'b>,
    ) -> InstructionSink<'_> {
        let is_wasm64 = self.layout.wasm64;
        let mut code = self.code();
        if is_wasm64 {
            wasm64(&mut code);
        } else {
            wasm32(&mut code);
        }
        code
    }

    fn operator(&mut self, operator: &Operator) -> Result<()> {
        let instruction = self.layout.instruction(operator.clone())?;
        let access = costs::memory_access(operator);
        match operator {
            Operator::MemoryCopy { .. }
            | Operator::MemoryFill { .. }
            | Operator::MemoryInit { .. } => self.before_bulk(operator),
            Operator::Call { function_index } | Operator::ReturnCall { function_index } => {
                self.before_call(*function_index)
            }
            _ => access.into_iter().for_each(|access| self.before_access(access)),
        }
        self.function.instruction(&instruction);
        match operator {
            Operator::Call { .. } | Operator::CallIndirect { .. } => self.after_call(),
            Operator::MemoryCopy { .. } => {
                self.mark_range(self.layout.mark_read, Local::Source);
                self.mark_range(self.layout.mark_written, Local::Address);
            }
            Operator::MemoryFill { .. } | Operator::MemoryInit { .. } => {
                self.mark_range(self.layout.mark_written, Local::Address);
            }
            Operator::DataDrop { .. } => {
                self.code().i32_const(0).i32_const(1).i32_store8(at(marks::SEGMENT_DROPPED));
            }
            _ => access.into_iter().for_each(|access| self.after_access(access)),
        }
        Ok(())
    }

    /// An import has no body to report its own entry from.
    fn before_call(&mut self, callee: u32) {
        let Layout { probes, refill, enter, .. } = self.layout;
        if probes == Some(Probes::Calls) && callee < refill {
            self.code().i32_const(callee as i32).call(enter).drop();
        }
    }

    fn after_call(&mut self) {
        if self.layout.probes == Some(Probes::Calls) {
            let (frame, resume) = (self.local(Local::Frame), self.layout.resume);
            self.code().local_get(frame).call(resume);
        }
        self.load_counter();
    }

    fn count_run(&mut self, stretch: usize) {
        let runs = at(marks::RUNS + size_of::<u64>() * stretch);
        self.code().i32_const(0).i32_const(0).i64_load(runs).i64_const(1).i64_add().i64_store(runs);
    }

    fn load_counter(&mut self) {
        let left = self.local(Local::Left);
        self.code().i32_const(0).i64_load(at(marks::COUNTER)).local_set(left);
    }

    fn store_counter(&mut self) {
        let left = self.local(Local::Left);
        self.code().i32_const(0).local_get(left).i64_store(at(marks::COUNTER));
    }

    fn pay(&mut self, cost: u64) {
        let left = self.local(Local::Left);
        if cost > 0 {
            self.code().local_get(left).i64_const(cost as i64).i64_sub().local_set(left);
        }
    }

    fn check(&mut self) {
        let (left, refill) = (self.local(Local::Left), self.layout.refill);
        self.code().local_get(left).i64_const(0).i64_lt_s();
        let branch_func_offset = self.function.byte_len() as u32;
        self.hints.push(BranchHint { branch_func_offset, branch_hint_value: UNLIKELY });
        self.code().if_(BlockType::Empty);
        self.store_counter();
        self.code().call(refill);
        self.load_counter();
        self.code().end();
    }

    /// Keeps a copy of the address.
    fn before_access(&mut self, access: Access) {
        let address = self.local(Local::Address);
        let Some(ty) = access.operand else {
            self.code().local_tee(address);
            return;
        };
        let operand = self.local(match ty {
            ValType::I32 => Local::I32,
            ValType::I64 => Local::I64,
            ValType::F32 => Local::F32,
            ValType::F64 => Local::F64,
            _ => Local::V128,
        });
        self.code().local_set(operand).local_tee(address).local_get(operand);
    }

    fn after_access(&mut self, Access { memarg, writes, .. }: Access) {
        let address = self.local(Local::Address);
        let bits = if writes { PAGE_BITS } else { REGION_BITS };
        let first = memarg.offset as i64;
        let last = first.wrapping_add((1 << memarg.max_align) - 1);
        let (first, last) = match self.unmarked.next().expect("each was analysed") {
            Unmarked::Neither => return,
            Unmarked::First => (first, first),
            Unmarked::Last => (last, last),
            Unmarked::Both => (first, last),
        };
        self.unit_of(address, first, bits);
        self.unit_of(address, last, bits).i32_add();
        self.mark(writes);
    }

    /// Pushes the number of the page or region that holds `address + offset`, as an `i32`.
    fn unit_of(&mut self, address: u32, offset: i64, bits: u32) -> InstructionSink<'_> {
        self.code().local_get(address);
        self.either(
            |code| code.i32_const(offset as i32).i32_add().i32_const(bits as i32).i32_shr_u(),
            |code| {
                code.i64_const(offset).i64_add().i64_const(bits.into()).i64_shr_u().i32_wrap_i64()
            },
        )
    }

    /// Sets the mark whose index is on the stack.
    fn mark(&mut self, writes: bool) {
        let index = self.local(Local::Mark);
        let mut code = self.code();
        if writes {
            code.local_tee(index).i32_const(1).i32_store8(at(marks::WRITTEN_PAGES));
            code.local_get(index).i32_const(marks::SUMMARY_SHIFT as i32).i32_shr_u();
            code.i32_const(1).i32_store8(at(marks::WRITTEN_REGIONS));
        } else {
            code.i32_const(1).i32_store8(at(marks::READ_REGIONS));
        }
    }

    /// Keeps a copy of the operands, and pays for the length.
    fn before_bulk(&mut self, operator: &Operator) {
        let [left, address, length, wide] =
            [Local::Left, Local::Address, Local::Length, Local::I64].map(|local| self.local(local));
        let second = self.local(match operator {
            Operator::MemoryCopy { .. } => Local::Source,
            _ => Local::I32,
        });
        // `memory.init` takes a 32-bit length whatever the width of the memory.
        let narrow = self.layout.wasm64 && matches!(operator, Operator::MemoryInit { .. });
        if narrow {
            self.code().i64_extend_i32_u();
        }
        self.code().local_set(length).local_set(second).local_set(address);

        self.code().local_get(left).local_get(length);
        self.either(
            |code| code.i64_extend_i32_u(),
            |code| {
                code.local_tee(wide).i64_const(LARGEST_CHARGE);
                code.local_get(wide).i64_const(LARGEST_CHARGE).i64_lt_u().select()
            },
        );
        self.code().i64_sub().local_set(left);
        self.check();
        self.store_counter();

        self.code().local_get(address).local_get(second).local_get(length);
        if narrow {
            self.code().i32_wrap_i64();
        }
    }

    fn mark_range(&mut self, marker: u32, start: Local) {
        let (start, length) = (self.local(start), self.local(Local::Length));
        self.code().local_get(start).local_get(length).call(marker);
    }
}

/// An offset in the marks memory.
fn at(offset: usize) -> MemArg {
    MemArg { offset: offset as u64, align: 0, memory_index: 1 }
}

fn is_call(operator: &Operator) -> bool {
    matches!(operator, Operator::Call { .. } | Operator::CallIndirect { .. })
}

fn nesting(operator: &Operator) -> i64 {
    match operator {
        Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } => 1,
        Operator::End => -1,
        _ => 0,
    }
}

/// Whether control can leave the function at an operator that lies `depth` blocks deep in it.
pub fn is_observable(operator: &Operator, depth: i64) -> bool {
    use Operator::*;
    let returns = |label: u32| i64::from(label) == depth;
    match operator {
        End => depth == 0,
        Br { relative_depth } | BrIf { relative_depth } => returns(*relative_depth),
        BrTable { targets } => {
            returns(targets.default()) || targets.targets().flatten().any(returns)
        }
        Return | Unreachable | TableGet { .. } | MemoryGrow { .. } => true,
        Call { .. } | CallIndirect { .. } | ReturnCall { .. } | ReturnCallIndirect { .. } => true,
        _ => {
            costs::divides(operator)
                || costs::truncates(operator)
                || costs::memory_access(operator).is_some()
        }
    }
}
