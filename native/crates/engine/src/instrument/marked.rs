//! Finds the marks that an earlier access is sure to have set, so that they need not be set again.
//!
//! A mark lasts for the whole message. So once `p` has been read, on every path, `p + 8` needs at
//! most the mark of its last byte, and once that has been read too, `p + 4` needs none. What is
//! marked is known only relative to a local, and only until that local is next set.

use std::collections::BTreeMap;

use wasmparser::{
    BlockType, ContType, FrameKind, FuncType, ModuleArity, Operator, RefType, SubType,
};

use super::body::is_observable;
use crate::costs::{self, Access};
use crate::marks::{PAGE_BITS, REGION_BITS};

/// Older facts are forgotten, which keeps the analysis linear.
const MAX_FACTS: usize = 12;

/// The bytes of an access whose page or region may be unmarked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unmarked {
    Neither,
    First,
    Last,
    Both,
}

/// A local, or else zero, plus a constant.
#[derive(Clone, Copy)]
struct Address {
    local: Option<u32>,
    offset: i128,
}

/// Every byte from `first` to `last`, counted from the local, is marked as written or as read.
#[derive(Clone, Copy)]
struct Fact {
    local: Option<u32>,
    writes: bool,
    first: i128,
    last: i128,
}

/// An access whose address is known.
#[derive(Clone, Copy)]
struct Touch {
    bytes: Fact,
    /// The part of the address that was on the stack, unless that was all of it.
    operand: Option<i128>,
    unmarked: Unmarked,
    /// The last byte that was marked before it.
    marked_to: i128,
}

/// `None` where no path leads.
type Facts = Option<Vec<Fact>>;

#[derive(Default)]
struct Label {
    /// What holds on every branch to it so far. Those to a loop go back, and are of no interest.
    at_end: Facts,
    is_loop: bool,
    /// What holds for an `else` that is yet to come.
    otherwise: Facts,
}

/// For each operator of a valid function that accesses memory, in order.
pub fn analyse(operators: &[Operator]) -> Vec<Unmarked> {
    let (sets, mut loop_ends) = survey(operators);
    let (mut facts, mut labels): (Facts, _) = (Some(Vec::new()), vec![Label::default()]);
    // The top of the operand stack. All that lies beneath is unknown.
    let (mut stack, mut found) = (Vec::<Option<Address>>::new(), Vec::new());
    let mut run: Option<Touch> = None;
    for (place, operator) in operators.iter().enumerate() {
        let (popped, pushed) = operator.operator_arity(&NoModule).unwrap_or((u32::MAX, 0));
        let operand = |depth: usize| stack.len().checked_sub(depth + 1).and_then(|it| stack[it]);
        let mut result = None;
        match *operator {
            Operator::I32Const { value } => result = Some(Address::constant(value.into())),
            Operator::I64Const { value } => result = Some(Address::constant(value.into())),
            Operator::LocalGet { local_index } => result = Some(Address::local(local_index)),
            Operator::I32Add | Operator::I64Add => result = Address::sum(operand(1), operand(0)),
            Operator::LocalSet { local_index } | Operator::LocalTee { local_index } => {
                let is_stale = |local| local == Some(local_index);
                run.take_if(|it| is_stale(it.bytes.local));
                facts.iter_mut().for_each(|it| it.retain(|fact| !is_stale(fact.local)));
                stack.iter_mut().for_each(|it| _ = it.take_if(|it| is_stale(it.local)));
                result = Some(Address::local(local_index));
            }
            Operator::Loop { .. } => {
                run = None;
                let end = loop_ends.remove(&place).expect("a loop ends");
                let is_set_within = |local: Option<u32>| {
                    let places = local.and_then(|it| sets.get(&it)).map_or(&[][..], |it| it);
                    places.get(places.partition_point(|it| *it < place)).is_some_and(|it| *it < end)
                };
                facts.iter_mut().for_each(|it| it.retain(|fact| !is_set_within(fact.local)));
                labels.push(Label { is_loop: true, ..Label::default() });
            }
            _ => match costs::memory_access(operator) {
                Some(access) => {
                    let known = facts.as_mut().zip(operand(access.operand.is_some().into()));
                    let touch = known.map(|(facts, at)| touch(facts, at, access));
                    run = touch.and_then(|touch| touch.extend(run, &mut found));
                    found.push(touch.map_or(Unmarked::Both, |it| it.unmarked));
                }
                None => {
                    run.take_if(|_| may_not_go_on(operator));
                    follow_control(operator, &mut facts, &mut labels)
                }
            },
        }
        stack.truncate(stack.len().saturating_sub(popped as usize));
        stack.extend((0..pushed).map(|_| result));
        if stack.len() > MAX_FACTS {
            stack.remove(0);
        }
    }
    found
}

/// Where each local is set, and where each loop ends.
fn survey(operators: &[Operator]) -> (BTreeMap<u32, Vec<usize>>, BTreeMap<usize, usize>) {
    let (mut sets, mut loop_ends, mut open) =
        (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new(), vec![]);
    for (place, operator) in operators.iter().enumerate() {
        match *operator {
            Operator::LocalSet { local_index } | Operator::LocalTee { local_index } => {
                sets.entry(local_index).or_default().push(place)
            }
            Operator::Loop { .. } => open.push(Some(place)),
            Operator::Block { .. } | Operator::If { .. } => open.push(None),
            Operator::End => loop_ends.extend(open.pop().flatten().map(|start| (start, place))),
            _ => {}
        }
    }
    (sets, loop_ends)
}

fn may_not_go_on(operator: &Operator) -> bool {
    use Operator::*;
    costs::ends_block(operator)
        || is_observable(operator, 0)
        || matches!(operator, MemoryCopy { .. } | MemoryFill { .. } | MemoryInit { .. })
}

fn follow_control(operator: &Operator, facts: &mut Facts, labels: &mut Vec<Label>) {
    use Operator::*;
    let mut branch = |depth: u32, facts: &Facts| {
        let label = labels.iter_mut().nth_back(depth as usize).expect("the function is valid");
        if !label.is_loop {
            meet(&mut label.at_end, facts);
        }
    };
    match operator {
        BrIf { relative_depth } => branch(*relative_depth, facts),
        Br { relative_depth } => branch(*relative_depth, &facts.take()),
        BrTable { targets } => {
            let facts = facts.take();
            targets
                .targets()
                .flatten()
                .chain([targets.default()])
                .for_each(|it| branch(it, &facts));
        }
        Return | Unreachable | ReturnCall { .. } | ReturnCallIndirect { .. } => *facts = None,
        Block { .. } => labels.push(Label::default()),
        If { .. } => labels.push(Label { otherwise: facts.clone(), ..Label::default() }),
        Else => {
            branch(0, facts);
            *facts = labels.last_mut().and_then(|label| label.otherwise.take());
        }
        End => {
            let Label { at_end, otherwise, .. } = labels.pop().expect("the function is valid");
            meet(facts, &at_end);
            meet(facts, &otherwise);
        }
        _ => {}
    }
}

/// Keeps what holds on both of two paths.
fn meet(ours: &mut Facts, theirs: &Facts) {
    match (ours, theirs) {
        (_, None) => {}
        (none @ None, _) => none.clone_from(theirs),
        (Some(ours), Some(theirs)) => ours.retain_mut(|fact| {
            theirs.iter().find(|it| it.is_like(fact)).is_some_and(|other| {
                (fact.first, fact.last) = (fact.first.max(other.first), fact.last.min(other.last));
                fact.first <= fact.last
            })
        }),
    }
}

fn touch(facts: &mut Vec<Fact>, at: Address, Access { memarg, writes, .. }: Access) -> Touch {
    let first = at.offset + i128::from(memarg.offset);
    let new = Fact { local: at.local, writes, first, last: first + (1 << memarg.max_align) - 1 };
    // A write's mark also says that its region was accessed.
    let as_read = learn(facts, Fact { writes: false, ..new });
    let (unmarked, marked_to) = if writes { learn(facts, new) } else { as_read };
    Touch { bytes: new, operand: (memarg.offset != 0).then_some(at.offset), unmarked, marked_to }
}

/// Also returns the last byte that was known to be marked.
fn learn(facts: &mut Vec<Fact>, new: Fact) -> (Unmarked, i128) {
    let unit = new.unit();
    let old = facts.iter().position(|it| it.is_like(&new)).map(|place| facts.remove(place));
    // Two bytes that are no more than a unit apart have no third unit between them.
    let (unmarked, fact) = match old {
        Some(old) if old.first <= new.first && new.last <= old.last => (Unmarked::Neither, old),
        Some(old) if old.first <= new.first && new.last - old.last <= unit => {
            (Unmarked::Last, Fact { last: new.last, ..old })
        }
        Some(old) if new.last <= old.last && old.first - new.first <= unit => {
            (Unmarked::First, Fact { first: new.first, ..old })
        }
        _ => (Unmarked::Both, new),
    };
    if facts.len() == MAX_FACTS {
        facts.remove(0);
    }
    facts.push(fact);
    (unmarked, old.unwrap_or(new).last)
}

impl Touch {
    /// In a run of ascending accesses with nothing between them that can trap, the last sets the
    /// mark for all. Should one be out of bounds, the memory's end is the run's only boundary, so
    /// those before it lie in the unit that was marked already. Returns the run as it then is.
    fn extend(self, run: Option<Self>, found: &mut [Unmarked]) -> Option<Self> {
        // With other operands, an address can also be out of bounds by overflowing.
        let goes_on = |run: &Self| {
            run.bytes.is_like(&self.bytes)
                && run.bytes.first <= self.bytes.first
                && self.operand.is_none_or(|it| run.operand.unwrap_or(run.bytes.first) == it)
                && self.bytes.last - run.marked_to <= self.bytes.unit()
        };
        (self.unmarked == Unmarked::Last).then_some(())?;
        let Some(run) = run.filter(goes_on) else { return Some(self) };
        *found.last_mut().expect("the run has begun") = Unmarked::Neither;
        Some(Self { marked_to: run.marked_to, ..self })
    }
}

impl Fact {
    fn unit(&self) -> i128 {
        1 << if self.writes { PAGE_BITS } else { REGION_BITS }
    }

    fn is_like(&self, other: &Self) -> bool {
        (self.local, self.writes) == (other.local, other.writes)
    }
}

impl Address {
    fn constant(offset: i128) -> Self {
        Self { local: None, offset }
    }

    fn local(local: u32) -> Self {
        Self { local: Some(local), offset: 0 }
    }

    /// The sum may wrap, which changes no distance between two addresses.
    fn sum(left: Option<Self>, right: Option<Self>) -> Option<Self> {
        let (left, right) = left.zip(right).filter(|(a, b)| a.local.zip(b.local).is_none())?;
        Some(Self { local: left.local.or(right.local), offset: left.offset + right.offset })
    }
}

/// With it, calls and control have no known arity, and so clear the stack.
struct NoModule;

#[rustfmt::skip]
impl ModuleArity for NoModule {
    fn sub_type_at(&self, _: u32) -> Option<&SubType> { None }
    fn tag_type_arity(&self, _: u32) -> Option<(u32, u32)> { None }
    fn type_index_of_function(&self, _: u32) -> Option<u32> { None }
    fn func_type_of_cont_type(&self, _: &ContType) -> Option<&FuncType> { None }
    fn sub_type_of_ref_type(&self, _: &RefType) -> Option<&SubType> { None }
    fn control_stack_height(&self) -> u32 { 0 }
    fn label_block(&self, _: u32) -> Option<(BlockType, FrameKind)> { None }
    fn block_type_arity(&self, _: BlockType) -> Option<(u32, u32)> { None }
}
