//! Reading the message, and answering it.

use cannery_protocol::{MAX_QUERY_REPLY, MAX_REPLY, Reject as Rejection};

use super::{Api, CALL, Width, sending};
use crate::Context::*;
use crate::context::Contexts;
use crate::error::Advice;
use crate::host::{Host, Result};
use crate::{Error, Invocation};

const WITH_ARGUMENT: Contexts = Contexts::METHODS.and(&[Init, Reply, CompositeReply, Inspect]);
const ANSWERING: Contexts = Contexts::METHODS.union(Contexts::CALLBACKS);
const WITH_CALLER_INFO: Contexts = ANSWERING.and(&[Cleanup, CompositeCleanup, Inspect]);
const INSPECTING: Contexts = Contexts::of(&[Inspect]);

pub fn define<I: Width>(api: &mut Api<I>) {
    api.define_blob(["msg_arg_data_size", "msg_arg_data_copy"], "payload", WITH_ARGUMENT, |it| {
        it.message.input.as_ref()?.as_deref().ok()
    });
    api.define_blob(["msg_caller_size", "msg_caller_copy"], "id", Contexts::STARTED, |it| {
        Some(it.message.caller.as_slice())
    });
    api.define_blob(
        ["msg_caller_info_data_size", "msg_caller_info_data_copy"],
        "info",
        WITH_CALLER_INFO,
        |it| Some(it.message.caller_info.as_ref().map_or(&[], |info| &info.data)),
    );
    api.define_blob(
        ["msg_caller_info_signer_size", "msg_caller_info_signer_copy"],
        "signer",
        WITH_CALLER_INFO,
        |it| Some(it.message.caller_info.as_ref().map_or(&[], |info| info.signer.as_slice())),
    );
    api.define_blob(
        ["msg_method_name_size", "msg_method_name_copy"],
        "payload",
        INSPECTING,
        |it| it.message.method.as_deref().map(str::as_bytes),
    );
    api.define_blob(
        ["msg_reject_msg_size", "msg_reject_msg_copy"],
        "msg",
        Contexts::of(&[Reject, CompositeReject]),
        |it| rejection(it).map(|reject| reject.message.as_bytes()),
    );
    api.define("msg_reject_code", msg_reject_code);
    api.define("msg_deadline", msg_deadline);
    api.define("msg_reply_data_append", msg_reply_data_append);
    api.define("msg_reply", msg_reply);
    api.define("msg_reject", msg_reject);
    api.define("accept_message", accept_message);
}

fn rejection(invocation: &Invocation) -> Option<&Rejection> {
    invocation.message.input.as_ref()?.as_ref().err()
}

fn msg_reject_code(host: &mut Host) -> Result<u32> {
    host.enter(Contexts::CALLBACKS.and(&[Cleanup]), CALL)?;
    Ok(rejection(&host.invocation).map_or(0, |reject| reject.code() as u32))
}

fn msg_deadline(host: &mut Host) -> Result<u64> {
    host.enter(ANSWERING, CALL)?;
    Ok(host.invocation.message.deadline.map_or(0, |deadline| deadline.0))
}

fn msg_reply_data_append(host: &mut Host, src: usize, size: usize) -> Result<()> {
    host.enter(ANSWERING, sending(size))?;
    check_unanswered(host, ".")?;
    let advice = Advice::Documented(
        "Consider checking the response size and returning an error if it is too long.",
        "msg_reply_data_append-payload-too-large",
    );
    check_size(host, host.reply.len().saturating_add(size), advice)?;
    host.reply.extend_from_slice(host.heap.read("msg.reply", src, size)?);
    Ok(())
}

fn msg_reply(host: &mut Host) -> Result<()> {
    host.enter(ANSWERING, CALL)?;
    check_unanswered(host, "")?;
    host.changes.answer = Some(Ok(host.reply.as_slice().into()));
    Ok(())
}

fn msg_reject(host: &mut Host, src: usize, size: usize) -> Result<()> {
    host.enter(ANSWERING, sending(size))?;
    check_unanswered(host, "")?;
    let advice = Advice::Documented(
        "Try truncating the error messages that are too long.",
        "msg_reject-payload-too-large",
    );
    check_size(host, size, advice)?;
    let text = str::from_utf8(host.heap.read("ic0.msg_reject", src, size)?)
        .map_err(|_| Error::toolchain("ic0.msg_reject: invalid UTF-8 string provided"))?;
    host.changes.answer = Some(Err(Rejection::explicit(text.to_owned())));
    Ok(())
}

fn accept_message(host: &mut Host) -> Result<()> {
    host.enter(INSPECTING, CALL)?;
    match std::mem::replace(&mut host.changes.message_accepted, true) {
        true => Err(Error::toolchain("ic0.accept_message: the function was already called.")),
        false => Ok(()),
    }
}

/// The replica ends this text with a full stop in one function and not in the others.
fn check_unanswered(host: &Host, ending: &str) -> Result<()> {
    if host.invocation.message.answered || host.changes.answer.is_some() {
        let function = host.function;
        return Err(Error::toolchain(format!(
            "ic0.{function}: the call is already replied{ending}"
        )));
    }
    Ok(())
}

fn check_size(host: &Host, size: usize, advice: Advice) -> Result<()> {
    let limit = if host.invocation.context.is_replicated() { MAX_REPLY } else { MAX_QUERY_REPLY };
    if size as u64 > limit {
        let function = host.function;
        let detail = format!(
            "ic0.{function}: application payload size ({size}) cannot be larger than {limit}."
        );
        return Err(Error::Contract(detail, advice));
    }
    Ok(())
}
