"""A canister that writes what it is sent into its stable memory."""

from support.wat import REPLY, canister, update, words

SCRIBE = canister(
    update("grow", "(drop (call $stable64_grow (call $arg (i32.const 0))))", REPLY),
    update(
        "put",
        "(call $msg_arg_data_copy (i32.const 0) (i32.const 0) (call $msg_arg_data_size))",
        "(call $stable64_write (i64.load (i32.const 0)) (i64.const 8)",
        "  (i64.sub (i64.extend_i32_u (call $msg_arg_data_size)) (i64.const 8)))",
        REPLY,
    ),
    pages=32,
)


def grow(net, scribe, size):
    net.update(scribe, "grow", words(size >> 16))


def put(net, scribe, offset, content):
    net.update(scribe, "put", words(offset) + content)
