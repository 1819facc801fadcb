//! Balances, cycles that come with messages, and prices.

use cannery_protocol::{Cycles, Fees, canister_id};

use super::calls::call_cycles_add;
use super::{Api, CALL, Width};
use crate::Context::*;
use crate::Error;
use crate::context::Contexts;
use crate::error::Trap;
use crate::host::{Host, Result};

const RECEIVING: Contexts = Contexts::of(&[Update, ReplicatedQuery, Reply, Reject]);
const MINTING_CANISTER: u64 = 4;

pub fn define<I: Width>(api: &mut Api<I>) {
    for (name, amount) in [
        ("canister_cycle_balance128", balance as fn(&mut Host) -> Result<Cycles>),
        ("canister_liquid_cycle_balance128", liquid_balance),
        ("msg_cycles_available128", available),
        ("msg_cycles_refunded128", refunded),
        ("cost_create_canister", cost_create_canister),
    ] {
        api.define(name, move |host: &mut Host, dst: usize| {
            amount(host).and_then(|cycles| store(host, dst, cycles))
        });
    }
    for (name, operation) in [
        ("msg_cycles_accept128", accept as fn(&mut Host, Cycles) -> Result<Cycles>),
        ("cycles_burn128", burn),
        ("mint_cycles128", mint),
    ] {
        api.define(name, move |host: &mut Host, high: u64, low: u64, dst: usize| {
            operation(host, Cycles::from_halves(high, low)).and_then(|done| store(host, dst, done))
        });
    }
    api.define("cost_call", cost_call);
    api.define("cost_http_request", cost_http_request);
    for (name, variants) in
        [("cost_sign_with_ecdsa", 1), ("cost_sign_with_schnorr", 2), ("cost_vetkd_derive_key", 1)]
    {
        api.define(
            name,
            move |host: &mut Host, src: usize, size: usize, variant: u32, dst: usize| {
                cost_of_key(host, src, size, variant < variants, dst)
            },
        );
    }
}

pub fn define_wasm32_only(api: &mut Api<u32>) {
    api.define("canister_cycle_balance", |host: &mut Host| narrow(balance(host)?));
    api.define("msg_cycles_available", |host: &mut Host| narrow(available(host)?));
    api.define("msg_cycles_refunded", |host: &mut Host| narrow(refunded(host)?));
    api.define("msg_cycles_accept", |host: &mut Host, most: u64| {
        narrow(accept(host, Cycles(most.into()))?)
    });
    api.define("call_cycles_add", |host: &mut Host, amount: u64| {
        call_cycles_add(host, Cycles(amount.into()))
    });
}

fn narrow(cycles: Cycles) -> Result<u64> {
    cycles.0.try_into().map_err(|_| Trap::CyclesTooBig.into())
}

fn store(host: &mut Host, dst: usize, cycles: Cycles) -> Result<()> {
    let (bytes, function) = (cycles.0.to_le_bytes(), host.function);
    let length = host.heap.memories.heap.len();
    let target = host.heap.write(function, dst, bytes.len()).map_err(|_| {
        Error::toolchain(format!(
            "ic0_{function} failed because dst + size is out of bounds.Found dst = {dst} and \
             size = 16 while must be <= {length}"
        ))
    })?;
    target.copy_from_slice(&bytes);
    Ok(())
}

fn fees(host: &Host) -> Fees {
    host.invocation.subnet.fees
}

fn balance(host: &mut Host) -> Result<Cycles> {
    host.enter(Contexts::STARTED, CALL)?;
    Ok(host.account().balance)
}

fn liquid_balance(host: &mut Host) -> Result<Cycles> {
    host.enter(Contexts::STARTED, CALL)?;
    Ok(host.invocation.canister.account.liquid(&fees(host)))
}

fn available(host: &mut Host) -> Result<Cycles> {
    host.enter(RECEIVING, CALL)?;
    Ok(host.invocation.message.cycles_available)
}

fn refunded(host: &mut Host) -> Result<Cycles> {
    host.enter(Contexts::of(&[Reply, Reject]), CALL)?;
    Ok(host.invocation.message.cycles_refunded)
}

fn accept(host: &mut Host, most: Cycles) -> Result<Cycles> {
    host.enter(RECEIVING, CALL)?;
    let accepted = host.invocation.message.cycles_available.take(most);
    host.account().balance += accepted;
    host.changes.accepted += accepted;
    Ok(accepted)
}

fn burn(host: &mut Host, most: Cycles) -> Result<Cycles> {
    host.enter(Contexts::REPLICATED, CALL)?;
    let burned = most.min(host.invocation.canister.account.liquid(&fees(host)));
    host.account().balance -= burned;
    host.changes.burned += burned;
    Ok(burned)
}

fn mint(host: &mut Host, amount: Cycles) -> Result<Cycles> {
    host.enter(Contexts::TASKS.and(&[Update, Reply, Reject]), 0)?;
    let (caller, minter) = (host.invocation.canister.id, canister_id(MINTING_CANISTER));
    if caller != minter {
        return Err(Error::toolchain(format!(
            "ic0.mint_cycles cannot be executed on non Cycles Minting Canister: {caller} != {minter}"
        )));
    }
    let minted = amount.min(Cycles(u128::MAX) - host.account().balance);
    host.account().balance += minted;
    host.changes.minted += minted;
    Ok(minted)
}

fn cost_create_canister(host: &mut Host) -> Result<Cycles> {
    host.enter(Contexts::ANY, CALL)?;
    Ok(fees(host).creation())
}

fn cost_call(host: &mut Host, name_bytes: u64, arg_bytes: u64, dst: usize) -> Result<()> {
    host.enter(Contexts::ANY, CALL)?;
    let transmission = fees(host).transmission(name_bytes.saturating_add(arg_bytes));
    let callback = fees(host).execution(host.invocation.subnet.limits.message, host.wasm64);
    store(host, dst, transmission + callback)
}

fn cost_http_request(host: &mut Host, request: u64, response: u64, dst: usize) -> Result<()> {
    host.enter(Contexts::ANY, CALL)?;
    store(host, dst, fees(host).outcall(request, response))
}

/// Returns 1 for an unknown curve or algorithm, and 2 for an unknown key.
fn cost_of_key(host: &mut Host, src: usize, size: usize, known: bool, dst: usize) -> Result<u32> {
    host.enter(Contexts::ANY, CALL.saturating_add(size))?;
    let name = host.heap.read(&format!("ic0.{} heap", host.function), src, size)?;
    let name = str::from_utf8(name).map_err(|_| {
        let shown = &name[..name.len().min(1024)];
        Error::toolchain(format!("Failed to decode key name {}", String::from_utf8_lossy(shown)))
    })?;
    match Fees::signature(name) {
        _ if !known => Ok(1),
        None => Ok(2),
        Some(fee) => store(host, dst, fee).map(|()| 0),
    }
}
