//! A module whose methods the host answers itself, so that a test can put an object of its own in a
//! canister's place. The object's state lies in stable memory, and so forks like any other.

use cannery_protocol::{Answer, Principal};

use crate::{Changes, Entry, Error, Invocation, Memory, Module, Outcome, WasmState};

/// The section by which a module asks for this. To any other host it is an ordinary module.
pub(crate) const SECTION: &str = "cannery:stand-in";

pub struct Cue<'a> {
    /// The content of the module's section.
    pub role: &'a [u8],
    /// As the last update left it. At first it is empty.
    pub state: &'a [u8],
    pub caller: Principal,
    pub method: &'a str,
    pub arg: &'a [u8],
}

/// The new state and the answer, or the text of a trap.
pub type Performance = Result<(Vec<u8>, Answer), String>;

/// `None` for a role that it does not know.
pub type Understudy = Box<dyn Fn(Cue) -> Option<Performance> + Send + Sync>;

pub(crate) fn run(
    understudy: &Understudy,
    module: &Module,
    before: &WasmState,
    entry: Entry,
    invocation: &Invocation,
) -> Option<Outcome> {
    let (role, method) = (&module.metadata.get(SECTION)?.content, module.method_at(entry)?);
    let (caller, arg) =
        (invocation.message.caller, invocation.message.input.as_ref()?.as_ref().ok()?);
    let performance =
        understudy(Cue { role, state: &before.stable.record(), caller, method, arg })?;
    let keep = |(state, answer): (Vec<u8>, Answer)| {
        let is_kept = invocation.context.keeps_memory();
        let stable = if is_kept { Memory::of_record(&state) } else { before.stable.clone() };
        let state = WasmState { stable, ..before.clone() };
        Changes { state, answer: Some(answer), ..Changes::default() }
    };
    let result = performance.map(keep).map_err(|text| Error::CalledTrap(text, Default::default()));
    Some(Outcome::without_wasm(result))
}
