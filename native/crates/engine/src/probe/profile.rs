//! Shares an execution's instructions out among the stacks that used them.

use std::collections::HashMap;
use std::sync::Arc;

use wasmparser::ExternalKind;

use super::Frames;
use super::cpython::{Interpreter, Top};
use crate::module::function_names;
use crate::module::sections::Sections;
use crate::state::Memory;

/// Past either of these, a callee's instructions count as its caller's.
const MAX_DEPTH: u32 = 500;
const MAX_NODES: usize = 200_000;
/// Stands above the outermost frame, and is not reported.
const ROOT: u32 = 0;

/// A function, as called through one stack.
#[derive(Clone, Debug)]
pub struct Frame {
    /// An earlier place in the same list.
    pub parent: Option<u32>,
    pub name: Arc<str>,
    /// Its own, without those of the frames below it.
    pub instructions: u64,
}

/// What a module calls its functions.
pub struct Symbols {
    names: Vec<Arc<str>>,
    imports: u32,
    interpreter: Option<Interpreter>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Label {
    Function(u32),
    /// The address of a Python code object.
    Code(u32),
    /// CPython at work with no Python frame.
    Interpreter,
    Pages,
}

struct Node {
    parent: u32,
    depth: u32,
    name: Arc<str>,
    instructions: u64,
}

pub struct Profiler {
    symbols: Arc<Symbols>,
    nodes: Vec<Node>,
    children: HashMap<(u32, Label), u32>,
    current: u32,
    /// The instructions of code and of pages that have been shared out.
    accounted: [u64; 2],
    /// Python's stack when it was last read, and the node for it.
    python: Option<(Interpreter, Option<(Top, u32)>)>,
}

impl Symbols {
    pub fn new(module: &Sections, heap: &Memory) -> Self {
        let imports = module.imported_functions();
        let mut names: Vec<Arc<str>> =
            (0..module.functions.len()).map(|index| format!("function {index}").into()).collect();
        let exported = module.exported(ExternalKind::Func).map(|it| (it.index, it.name));
        for (index, name) in exported.chain(function_names(module.custom("name"))) {
            if let Some(slot) = names.get_mut(index as usize) {
                *slot = format!("{:#}", rustc_demangle::demangle(name)).into();
            }
        }
        let imported =
            module.imports.iter().filter(|it| matches!(it.ty, wasmparser::TypeRef::Func(_)));
        for (slot, import) in names.iter_mut().zip(imported) {
            *slot = format!("{}.{}", import.module, import.name).into();
        }
        Self { names, imports, interpreter: Interpreter::find(module, heap) }
    }
}

impl Profiler {
    pub fn new(symbols: Arc<Symbols>, frames: Frames) -> Self {
        let root = Node { parent: ROOT, depth: 0, name: "".into(), instructions: 0 };
        let python = symbols.interpreter.filter(|_| frames == Frames::Python).map(|it| (it, None));
        let children = HashMap::new();
        Self { symbols, nodes: vec![root], children, current: ROOT, accounted: [0; 2], python }
    }

    /// Gives the current frame all that has been used since this was last called.
    pub fn account(&mut self, code: u64, pages: u64) {
        let [code_before, pages_before] = std::mem::replace(&mut self.accounted, [code, pages]);
        let own = &mut self.nodes[self.current as usize].instructions;
        *own = own.saturating_add(code.saturating_sub(code_before));
        if pages > pages_before {
            let node = self.child(self.current, Label::Pages, || "[page charges]".into());
            self.nodes[node as usize].instructions += pages - pages_before;
        }
    }

    /// Returns what to `resume` with when a call that this function makes has returned.
    pub fn enter(&mut self, function: u32, heap: &[u8]) -> u32 {
        let python = self.python_frame(heap);
        self.current = python.unwrap_or(self.current);
        if python.is_none() || function < self.symbols.imports {
            let name = self.symbols.names[function as usize].clone();
            self.current = self.child(self.current, Label::Function(function), || name);
        }
        self.current
    }

    pub fn resume(&mut self, node: u32, heap: &[u8]) {
        self.current = self.python_frame(heap).unwrap_or(node);
    }

    /// CPython calls a Python function without a call of its own, but makes one soon after.
    fn python_frame(&mut self, heap: &[u8]) -> Option<u32> {
        let (interpreter, last) = self.python?;
        let top = interpreter.top(heap);
        if let Some((_, node)) = last.filter(|(then, _)| *then == top) {
            return Some(node);
        }
        let mut node = ROOT;
        for code in interpreter.stack(top, heap).into_iter().rev() {
            node = self.child(node, Label::Code(code), || interpreter.name(code, heap).into());
        }
        if node == ROOT {
            node = self.child(ROOT, Label::Interpreter, || "[interpreter]".into());
        }
        self.python = Some((interpreter, Some((top, node))));
        Some(node)
    }

    fn child(&mut self, parent: u32, label: Label, name: impl FnOnce() -> Arc<str>) -> u32 {
        let depth = self.nodes[parent as usize].depth + 1;
        let is_full = depth > MAX_DEPTH || self.nodes.len() >= MAX_NODES;
        if is_full && label != Label::Pages {
            return self.children.get(&(parent, label)).copied().unwrap_or(parent);
        }
        *self.children.entry((parent, label)).or_insert_with(|| {
            self.nodes.push(Node { parent, depth, name: name(), instructions: 0 });
            self.nodes.len() as u32 - 1
        })
    }

    /// `pages` now includes what is charged at the end, and `billed` stops at the limit.
    pub fn finish(mut self, pages: u64, billed: u64) -> Box<[Frame]> {
        let last = std::mem::replace(&mut self.current, ROOT) as usize;
        self.account(self.accounted[0], pages);
        let mut excess = self.accounted[0].saturating_add(pages).saturating_sub(billed);
        for place in [last].into_iter().chain((0..self.nodes.len()).rev()) {
            let own = &mut self.nodes[place].instructions;
            let cut = excess.min(*own);
            (*own, excess) = (*own - cut, excess - cut);
        }
        let frame = |Node { parent, name, instructions, .. }| Frame {
            parent: parent.checked_sub(1),
            name,
            instructions,
        };
        self.nodes.into_iter().skip(1).map(frame).collect()
    }
}
