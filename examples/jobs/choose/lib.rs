//! `choose(condition, then, otherwise)`: a lazy `if`.
//!
//! The branches are thunks, so they are no part of this invocation's input. The one that is not
//! returned is never run, and nothing that it names is ever fetched.

use flow::{Call, Value};

flow::procedure!(choose);

fn choose(call: Call) -> Value {
    let [condition, then, otherwise] = call.arguments();
    if condition.number() != 0 { then } else { otherwise }
}
