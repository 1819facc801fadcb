//! For writing procedures: pure functions from a tree of values to a value.
//!
//! A procedure can read the objects that it is given, and nothing else. To get at more, or to call
//! another procedure, it returns a thunk.

/// Data, or a computation of it. It means something only within one invocation.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Value(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Blob,
    Tree,
    /// A Ref has a size and a name, but cannot be read.
    BlobRef,
    TreeRef,
    Thunk,
    Encode,
}

/// What a procedure is called with.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Call(Value);

/// Makes a function from [`Call`] to [`Value`] the module's procedure.
#[macro_export]
macro_rules! procedure {
    ($function:path) => {
        #[unsafe(no_mangle)]
        extern "C" fn flow_apply(call: $crate::Call) -> $crate::Value {
            std::panic::set_hook(Box::new(|panic| $crate::fail(&panic.to_string())));
            $function(call)
        }
    };
}

// Addresses are 64 bits wide whatever the memory is. The host checks every one.
mod host {
    use super::Value;

    #[link(wasm_import_module = "flow")]
    unsafe extern "C" {
        pub safe fn kind(value: Value) -> u64;
        pub safe fn size(data: Value) -> u64;
        pub unsafe fn name(data: Value, target: u64) -> u64;
        pub unsafe fn read(blob: Value, offset: u64, target: u64, size: u64) -> u64;
        pub safe fn entry(tree: Value, index: u64) -> Value;
        pub safe fn blob(start: u64, size: u64) -> Value;
        pub safe fn tree(start: u64, count: u64) -> Value;
        pub safe fn reference(data: Value) -> Value;
        pub safe fn apply(definition: Value) -> Value;
        pub safe fn identify(value: Value) -> Value;
        pub safe fn select(target: Value, index: u64) -> Value;
        pub safe fn select_range(target: Value, start: u64, end: u64) -> Value;
        pub safe fn strict(thunk: Value) -> Value;
        pub safe fn shallow(thunk: Value) -> Value;
        pub safe fn fail(start: u64, size: u64) -> u64;
    }
}

pub fn blob(content: &[u8]) -> Value {
    host::blob(content.as_ptr() as u64, content.len() as u64)
}

/// A blob of 8 little-endian bytes.
pub fn number(number: u64) -> Value {
    blob(&number.to_le_bytes())
}

pub fn tree(entries: &[Value]) -> Value {
    host::tree(entries.as_ptr() as u64, entries.len() as u64)
}

/// Fails the job, as a panic does.
pub fn fail(message: &str) -> ! {
    host::fail(message.as_ptr() as u64, message.len() as u64);
    std::process::abort()
}

impl Call {
    /// Fails unless there are that many.
    pub fn arguments<const N: usize>(self) -> [Value; N] {
        match self.0.size() - 2 {
            count if count == N as u64 => std::array::from_fn(|it| self.0.entry(it as u64 + 2)),
            count => fail(&format!("It takes {N} arguments, and was given {count}.")),
        }
    }

    pub fn all_arguments(self) -> Vec<Value> {
        self.0.entries().skip(2).collect()
    }

    /// A thunk that applies `procedure`, within the same limits as this call has.
    pub fn apply(self, procedure: Value, arguments: &[Value]) -> Value {
        host::apply(tree(&[&[self.0.entry(0), procedure], arguments].concat()))
    }

    /// A thunk that applies this procedure again.
    pub fn recurse(self, arguments: &[Value]) -> Value {
        self.apply(self.0.entry(1), arguments)
    }

    /// The same call, as the source of other limits for the thunks that it makes.
    pub fn with_limits(self, instructions: u64, memory: u64) -> Self {
        let mut entries: Vec<_> = self.0.entries().collect();
        entries[0] = blob([instructions, memory].map(u64::to_le_bytes).as_flattened());
        Self(tree(&entries))
    }
}

impl Value {
    pub fn kind(self) -> Kind {
        use Kind::*;
        [Blob, Tree, BlobRef, TreeRef, Thunk, Encode][host::kind(self) as usize]
    }

    /// Bytes of a blob, or entries of a tree.
    pub fn size(self) -> u64 {
        host::size(self)
    }

    /// The same only for the same data, so Refs can be compared without fetching them.
    pub fn name(self) -> [u8; 32] {
        let mut name = [0; 32];
        // SAFETY: the host writes 32 bytes there.
        unsafe { host::name(self, name.as_mut_ptr() as u64) };
        name
    }

    pub fn read(self) -> Vec<u8> {
        let mut content = vec![0; self.size() as usize];
        self.read_at(0, &mut content);
        content
    }

    pub fn read_at(self, offset: u64, buffer: &mut [u8]) {
        // SAFETY: the host writes just the buffer's bytes.
        unsafe {
            host::read(
                self,
                offset,
                buffer.as_mut_ptr() as u64,
                buffer.len() as u64,
            )
        };
    }

    pub fn number(self) -> u64 {
        let mut bytes = [0; 8];
        if self.size() != 8 {
            fail(&format!(
                "A number has 8 bytes, and this has {}.",
                self.size()
            ));
        }
        self.read_at(0, &mut bytes);
        u64::from_le_bytes(bytes)
    }

    pub fn entry(self, index: u64) -> Self {
        host::entry(self, index)
    }

    pub fn entries(self) -> impl Iterator<Item = Self> {
        (0..self.size()).map(move |index| self.entry(index))
    }

    /// For passing data on without making it an input of what gets it.
    pub fn reference(self) -> Self {
        host::reference(self)
    }

    /// A thunk for this very value.
    pub fn identify(self) -> Self {
        host::identify(self)
    }

    /// A thunk for one entry of the tree that this is or comes to. No other entry is fetched.
    pub fn select(self, index: u64) -> Self {
        host::select(self, index)
    }

    /// A thunk for a part of a tree or of a blob.
    pub fn select_range(self, range: std::ops::Range<u64>) -> Self {
        host::select_range(self, range.start, range.end)
    }

    /// As an argument, it is replaced by its value, with everything in that readable.
    pub fn strict(self) -> Self {
        host::strict(self)
    }

    /// As an argument, it is replaced by a Ref to the first data that it comes to.
    pub fn shallow(self) -> Self {
        host::shallow(self)
    }
}
