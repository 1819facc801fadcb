//! Calling other canisters.

use std::sync::Arc;
use std::time::Duration;

use cannery_protocol::{
    Cycles, MAX_CALL_TIMEOUT, MAX_LOCAL_REQUEST, MAX_METHOD_NAME, OutOfCycles, Principal,
    QUEUE_CAPACITY, RejectCode,
};

use super::{Api, CALL, Width, sending};
use crate::Context::*;
use crate::context::Contexts;
use crate::host::{Host, Result};
use crate::{Closure, Error, Invocation, OutgoingCall, RESPONSE_RESERVATION};

const CALLING: Contexts = Contexts::TASKS.union(Contexts::CALLBACKS).and(&[Update, CompositeQuery]);

pub fn define<I: Width>(api: &mut Api<I>) {
    api.define("call_new", call_new);
    api.define("call_on_cleanup", call_on_cleanup);
    api.define("call_data_append", call_data_append);
    api.define("call_with_best_effort_response", call_with_best_effort_response);
    api.define("call_cycles_add128", |host: &mut Host, high: u64, low: u64| {
        call_cycles_add(host, Cycles::from_halves(high, low))
    });
    api.define("call_perform", call_perform);
}

#[expect(clippy::too_many_arguments, reason = "the specification's signature")]
fn call_new(
    host: &mut Host,
    callee_src: usize,
    callee_size: usize,
    name_src: usize,
    name_size: usize,
    reply_fun: usize,
    reply_env: usize,
    reject_fun: usize,
    reject_env: usize,
) -> Result<()> {
    host.enter(CALLING, callee_size.saturating_add(name_size).saturating_add(1_500))?;
    if let Some(abandoned) = host.pending_call.take() {
        host.account().balance += abandoned.cycles;
    }
    if name_size > MAX_METHOD_NAME {
        return Err(Error::contract(format!(
            "Size of method_name {name_size} exceeds the allowed limit of {MAX_METHOD_NAME}."
        )));
    }
    let method = host.heap.read("ic0.call_new method_name", name_src, name_size)?;
    let method = String::from_utf8_lossy(method).into();
    let callee = host.heap.read("ic0.call_new callee_src", callee_src, callee_size)?;
    host.pending_call = Some(Box::new(OutgoingCall {
        callee: Principal::try_from_slice(callee).map_err(|_| Error::InvalidPrincipal)?,
        method,
        arg: Vec::new(),
        cycles: Cycles::ZERO,
        deadline: None,
        on_reply: closure(reply_fun, reply_env),
        on_reject: closure(reject_fun, reject_env),
        on_cleanup: None,
        prepaid_transmission: Cycles::ZERO,
        prepaid_execution: Cycles::ZERO,
    }));
    Ok(())
}

fn call_on_cleanup(host: &mut Host, function: usize, env: usize) -> Result<()> {
    host.enter(CALLING, CALL)?;
    match pending(&mut host.pending_call, host.function)?.on_cleanup.replace(closure(function, env))
    {
        Some(_) => Err(Error::toolchain(
            "ic0.call_on_cleanup can be called at most once between `ic0.call_new` and \
             `ic0.call_perform`",
        )),
        None => Ok(()),
    }
}

fn call_data_append(host: &mut Host, src: usize, size: usize) -> Result<()> {
    host.enter(CALLING, sending(size))?;
    let call = pending(&mut host.pending_call, host.function)?;
    let total = (call.method.len() + call.arg.len()).saturating_add(size);
    if total as u64 > MAX_LOCAL_REQUEST {
        return Err(Error::contract(format!(
            "Request to {}:{} has a payload size of {total}, which exceeds the allowed limit of \
             {MAX_LOCAL_REQUEST}.",
            call.callee, call.method
        )));
    }
    call.arg.extend_from_slice(host.heap.read("ic0.call_data_append", src, size)?);
    Ok(())
}

fn call_with_best_effort_response(host: &mut Host, seconds: u32) -> Result<()> {
    host.enter(CALLING, CALL)?;
    let deadline = host.invocation.time + Duration::from_secs(seconds.into()).min(MAX_CALL_TIMEOUT);
    let call = pending(&mut host.pending_call, host.function)?;
    match call.deadline.replace(deadline.floor_to_second()) {
        Some(_) => Err(Error::toolchain(
            "ic0_call_with_best_effort_response failed because a timeout is already set.",
        )),
        None => Ok(()),
    }
}

pub fn call_cycles_add(host: &mut Host, amount: Cycles) -> Result<()> {
    host.enter(Contexts::TASKS.and(&[Update, Reply, Reject]), CALL)?;
    let call = pending(&mut host.pending_call, host.function)?;
    let Invocation { canister, subnet, .. } = &mut *host.invocation;
    if amount > canister.account.liquid(&subnet.fees) {
        return Err(Error::CyclesForCall(OutOfCycles { canister: canister.id, shortfall: None }));
    }
    call.cycles += canister.account.balance.take(amount);
    Ok(())
}

/// A call that cannot be queued or paid for is not an error: the canister is told, and goes on.
fn call_perform(host: &mut Host) -> Result<u32> {
    host.enter(CALLING, 5_000)?;
    let mut call = *host.pending_call.take().ok_or_else(|| no_call(host.function))?;
    let Invocation { canister, subnet, room, .. } = &mut *host.invocation;
    let bytes = (call.method.len() + call.arg.len()) as u64;
    call.prepaid_transmission = subnet.fees.transmission(bytes);
    call.prepaid_execution = subnet.fees.execution(subnet.limits.message, host.wasm64);
    let prepaid = call.prepaid_transmission + call.prepaid_execution;

    let mut account = canister.account;
    let guaranteed = if call.deadline.is_none() { bytes.max(RESPONSE_RESERVATION) } else { 0 };
    account.message_bytes += guaranteed.max(bytes);
    let open = canister.open_calls.get(&call.callee).copied().unwrap_or(0);
    let fits = open < QUEUE_CAPACITY
        && room.calls > 0
        && guaranteed <= room.message_bytes
        && account.shortfall(prepaid, &subnet.fees).is_none();
    if !fits {
        canister.account.balance += call.cycles;
        return Ok(RejectCode::SysTransient as u32);
    }
    account.balance -= prepaid;
    canister.account = account;
    Arc::make_mut(&mut canister.open_calls).insert(call.callee, open + 1);
    room.calls -= 1;
    room.message_bytes -= guaranteed;
    host.changes.calls.push(call);
    Ok(0)
}

fn closure(function: usize, env: usize) -> Closure {
    Closure { function: function.try_into().unwrap_or(u32::MAX), env: env as u64 }
}

fn pending<'a>(
    call: &'a mut Option<Box<OutgoingCall>>,
    function: &str,
) -> Result<&'a mut OutgoingCall> {
    call.as_deref_mut().ok_or_else(|| no_call(function))
}

fn no_call(function: &str) -> Error {
    Error::toolchain(format!("ic0.{function} called when no call is under construction."))
}
