//! Calls made on the System API itself, since futures hide which message runs what.

use ic_cdk::api;

use crate::script::{Argument, Call, Note, Script};
use crate::{note, perform};

/// What the callbacks are given. It is never freed, so a trap cannot leave it dangling.
struct Continuation {
    first_note: usize,
    notes_answer: bool,
    then: Script,
    cleanup: Script,
}

pub fn send(call: Call, first_note: usize, notes_answer: bool) {
    let (callee, has_cleanup) = (call.callee.as_slice(), call.cleanup.is_some());
    if let Some(then) = call.then {
        let cleanup = call.cleanup.unwrap_or_default();
        let continuation = Box::new(Continuation { first_note, notes_answer, then, cleanup });
        let env = Box::into_raw(continuation) as usize;
        // SAFETY: both callbacks take `env` for what it is.
        unsafe {
            ic0::call_new(callee, &call.method, on_answer, env, on_answer, env);
            if has_cleanup {
                ic0::call_on_cleanup(on_cleanup, env);
            }
        }
    } else {
        ic0::call_new_oneway(callee, &call.method);
    }
    ic0::call_data_append(&match call.arg {
        Argument::Script(script) => candid::encode_one(script).unwrap(),
        Argument::Bytes(bytes) => bytes,
        Argument::Zeros(length) => vec![0; length as usize],
    });
    if call.cycles > 0 {
        ic0::call_cycles_add128(call.cycles);
    }
    if let Some(seconds) = call.timeout {
        ic0::call_with_best_effort_response(seconds);
    }
    match ic0::call_perform() {
        0 => {}
        code => note(Note::NotSent(code)),
    }
}

fn continuation(env: usize) -> &'static Continuation {
    // SAFETY: `send` leaked it.
    unsafe { &*(env as *const Continuation) }
}

extern "C" fn on_answer(env: usize) {
    let Continuation { first_note, notes_answer, then, .. } = continuation(env);
    if *notes_answer {
        note(match api::msg_reject_code() {
            0 => {
                let reply = api::msg_arg_data();
                candid::decode_one(&reply).map_or(Note::Bytes(reply), Note::List)
            }
            code => Note::Rejected(code, api::msg_reject_msg()),
        });
    }
    perform(then.clone(), *first_note);
}

extern "C" fn on_cleanup(env: usize) {
    let Continuation { first_note, cleanup, .. } = continuation(env);
    perform(cleanup.clone(), *first_note);
}
