"""A canister whose methods give back, print or fail with the very bytes that they are sent."""

from support.wat import REPLY, canister, query, string, update

_ARGUMENT = "(iN.const 0) (call $msg_arg_data_size)"
_READ = f"(call $msg_arg_data_copy (iN.const 0) {_ARGUMENT})"


def mirror(candid=None, *echoes):
    """Each of `echoes` is the name of one more update that replies with its argument."""
    return canister(
        query("peek", "(call $echo)"),
        update("print", _READ, f"(call $debug_print {_ARGUMENT})", REPLY),
        update("reject", _READ, f"(call $msg_reject {_ARGUMENT})"),
        update("trap", _READ, f"(call $trap {_ARGUMENT})"),
        *(f"(func (export {string(f'canister_update {it}')}) (call $echo))" for it in echoes),
        pages=40,
        candid=candid,
    )
