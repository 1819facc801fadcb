//! What a canister can learn about itself and its surroundings, its timer and its certified data.

use cannery_protocol::{MAX_CERTIFIED_DATA, MAX_VARIABLE_BYTES, Principal, Settings, Time};

use super::{Api, CALL, Width, copy_out};
use crate::Context::*;
use crate::Error;
use crate::context::Contexts;
use crate::error::Advice;
use crate::host::{Heap, Host, Result};

const STARTED: Contexts = Contexts::STARTED;

pub fn define<I: Width>(api: &mut Api<I>) {
    api.define_blob(["canister_self_size", "canister_self_copy"], "id", STARTED, |it| {
        Some(it.canister.id.as_slice())
    });
    api.define_blob(["subnet_self_size", "subnet_self_copy"], "id", STARTED, |it| {
        Some(it.subnet.id.as_slice())
    });
    api.define_blob(["root_key_size", "root_key_copy"], "bytes", Contexts::REPLICATED, |it| {
        Some(&it.subnet.root_key)
    });
    api.define_blob(
        ["data_certificate_size", "data_certificate_copy"],
        "certificate",
        Contexts::of(&[Query, CompositeQuery]),
        |it| it.message.certificate.as_deref().map(|certificate| certificate.as_slice()),
    );
    api.define("data_certificate_present", |host: &mut Host| {
        host.enter(STARTED, CALL).map(|()| u32::from(host.invocation.message.certificate.is_some()))
    });
    api.define("canister_status", |host: &mut Host| {
        host.enter(STARTED, CALL).map(|()| host.invocation.canister.status)
    });
    api.define("canister_version", |host: &mut Host| {
        host.enter(STARTED, CALL).map(|()| host.invocation.canister.version)
    });
    api.define("time", |host: &mut Host| {
        host.enter(STARTED, CALL).map(|()| host.invocation.time.0)
    });
    api.define("in_replicated_execution", |host: &mut Host| {
        host.enter(Contexts::ANY, CALL).map(|()| u32::from(host.invocation.context.is_replicated()))
    });
    api.define("is_controller", is_controller);
    api.define("global_timer_set", global_timer_set);
    api.define("certified_data_set", certified_data_set);
    api.define("env_var_count", |host: &mut Host| {
        host.enter(STARTED, CALL).map(|()| host.invocation.canister.settings.variables.len())
    });
    api.define("env_var_name_size", env_var_name_size);
    api.define("env_var_name_copy", env_var_name_copy);
    api.define("env_var_name_exists", env_var_name_exists);
    api.define("env_var_value_size", env_var_value_size);
    api.define("env_var_value_copy", env_var_value_copy);
}

fn is_controller(host: &mut Host, src: usize, size: usize) -> Result<u32> {
    host.enter(Contexts::ANY, size.saturating_add(1_000))?;
    let principal = Principal::try_from_slice(host.heap.read("ic0.is_controller", src, size)?);
    let principal = principal.map_err(|_| Error::InvalidPrincipal)?;
    Ok(host.invocation.canister.settings.is_controller(principal).into())
}

fn global_timer_set(host: &mut Host, time: u64) -> Result<u64> {
    host.enter(Contexts::MESSAGES.and(&[Init, PreUpgrade]), CALL)?;
    let timer = (time != 0).then_some(Time(time));
    Ok(std::mem::replace(&mut host.changes.timer, timer).map_or(0, |previous| previous.0))
}

fn certified_data_set(host: &mut Host, src: usize, size: usize) -> Result<()> {
    let allowed = Contexts::TASKS.and(&[Init, PreUpgrade, Update, Reply, Reject]);
    host.enter(allowed, CALL.saturating_add(size))?;
    if size > MAX_CERTIFIED_DATA {
        return Err(Error::Contract(
            format!(
                "ic0_certified_data_set failed because the passed data must be no larger than \
                 {MAX_CERTIFIED_DATA} bytes. Found {size} bytes."
            ),
            Advice::Documented(
                "Try certifying just the hash of your data instead of the full contents.",
                "certified_data_set-payload-too-large",
            ),
        ));
    }
    host.changes.certified_data = Some(host.heap.read("ic0.certified_data_set", src, size)?.into());
    Ok(())
}

fn env_var_name_size(host: &mut Host, index: usize) -> Result<usize> {
    host.enter(STARTED, CALL)?;
    Ok(name_at(&host.invocation.canister.settings, index)?.len())
}

fn env_var_name_copy(
    host: &mut Host,
    index: usize,
    dst: usize,
    offset: usize,
    size: usize,
) -> Result<()> {
    host.enter(STARTED, CALL.saturating_add(size))?;
    let name = name_at(&host.invocation.canister.settings, index)?;
    let what = ["ic0.env_var_name_copy heap", "ic0.env_var_name_copy name"];
    copy_out(&mut host.heap, what, name.as_bytes(), dst, offset, size)
}

fn env_var_name_exists(host: &mut Host, name_src: usize, name_size: usize) -> Result<u32> {
    host.enter(STARTED, CALL)?;
    let name = read_name(&mut host.heap, host.function, name_src, name_size)?;
    Ok(host.invocation.canister.settings.variables.contains_key(name).into())
}

fn env_var_value_size(host: &mut Host, name_src: usize, name_size: usize) -> Result<usize> {
    host.enter(STARTED, CALL)?;
    let name = read_name(&mut host.heap, host.function, name_src, name_size)?;
    Ok(value_of(&host.invocation.canister.settings, name)?.len())
}

fn env_var_value_copy(
    host: &mut Host,
    name_src: usize,
    name_size: usize,
    dst: usize,
    offset: usize,
    size: usize,
) -> Result<()> {
    host.enter(STARTED, CALL.saturating_add(size))?;
    let name = read_name(&mut host.heap, host.function, name_src, name_size)?;
    let value = value_of(&host.invocation.canister.settings, name)?;
    let what = ["ic0.env_var_value_copy heap", "ic0.env_var_value_copy value"];
    copy_out(&mut host.heap, what, value.as_bytes(), dst, offset, size)
}

fn name_at(settings: &Settings, index: usize) -> Result<&String> {
    settings.variables.keys().nth(index).ok_or_else(|| {
        Error::Variable(format!(
            "Environment variable index {index} is out of bounds. The number of environment \
             variables is {}.",
            settings.variables.len()
        ))
    })
}

fn value_of<'a>(settings: &'a Settings, name: &str) -> Result<&'a String> {
    let missing = || Error::Variable(format!("Environment variable {name} not found."));
    settings.variables.get(name).ok_or_else(missing)
}

fn read_name<'a>(heap: &'a mut Heap, function: &str, src: usize, size: usize) -> Result<&'a str> {
    let invalid = |what| Error::contract(format!("ic0.{function}: Variable name is {what}."));
    if size > MAX_VARIABLE_BYTES {
        return Err(invalid("too large"));
    }
    str::from_utf8(heap.read(&format!("ic0.{function} heap"), src, size)?)
        .map_err(|_| invalid("not a valid UTF-8 string"))
}
