"""A canister that sends numbered letters, and keeps those that it gets in the order of arrival.

a.send(b, first=1, count=3).result(); assert b.letters() == [1, 2, 3]
"""

from cannery import candid
from support.shorthand import MIB
from support.wat import REPLY, canister, composite_query, hook, numbers, query, update, words

TIMER = 10**6
"""The letter that its timer writes."""

_HEADER, _CALLEE, _METHOD, _LETTERS, _ANSWERS, _BODY = 64, 128, 160, 2**16, 2**19, MIB
_FIELDS = "first", "count", "timeout", "cycles", "size", "callee_size", "method_size"


def _field(name):
    return f"(i32.load (i32.const {_HEADER + 8 * _FIELDS.index(name)}))"


_KEEP = f"""(global $letters (mut i32) (i32.const 0))
    (func $keep (param i64)
        (i64.store offset={_LETTERS} (global.get $letters) (local.get 0))
        (global.set $letters (i32.add (global.get $letters) (i32.const 8))))"""

# A callback is given twice its letter's number, and one more if that was the last of a batch.
_HEAR = f"""(global $answers (mut i32) (i32.const 0))
    (table funcref (elem $hear))
    (func $hear (param $tag i32) (local $size i32)
        (i32.store offset={_ANSWERS} (global.get $answers)
            (i32.shr_u (local.get $tag) (i32.const 1)))
        (i32.store offset={_ANSWERS + 8} (global.get $answers) (call $msg_reject_code))
        (global.set $answers (i32.add (global.get $answers) (i32.const 16)))
        (if (i32.eqz (i32.and (local.get $tag) (i32.const 1))) (then (return)))
        (if (i32.eqz (call $msg_reject_code)) (then (call $echo) (return)))
        (local.set $size (call $msg_reject_msg_size))
        (call $msg_reject_msg_copy (i32.const 0) (i32.const 0) (local.get $size))
        (call $msg_reject (i32.const 0) (local.get $size)))"""

_SEND = f"""(func $send (local $number i32) (local $left i32) (local $tag i32) (local $given i32)
    (call $msg_arg_data_copy (i32.const {_HEADER}) (i32.const 0) (i32.const 192))
    (local.set $given (i32.sub (call $msg_arg_data_size) (i32.const 192)))
    (local.set $number {_field("first")})
    (local.set $left {_field("count")})
    (loop
        (local.set $left (i32.sub (local.get $left) (i32.const 1)))
        (local.set $tag
            (i32.or (i32.shl (local.get $number) (i32.const 1)) (i32.eqz (local.get $left))))
        (call $call_new (i32.const {_CALLEE}) {_field("callee_size")}
            (i32.const {_METHOD}) {_field("method_size")}
            (i32.const 0) (local.get $tag) (i32.const 0) (local.get $tag))
        (i64.store (i32.const {_BODY}) (i64.extend_i32_u (local.get $number)))
        (call $msg_arg_data_copy (i32.const {_BODY}) (i32.const 192) (local.get $given))
        (call $call_data_append (i32.const {_BODY}) {_field("size")})
        (if {_field("timeout")} (then (call $call_with_best_effort_response {_field("timeout")})))
        (if {_field("cycles")} (then (call $call_cycles_add (i64.extend_i32_u {_field("cycles")}))))
        (if (call $call_perform) (then unreachable))
        (local.set $number (i32.add (local.get $number) (i32.const 1)))
        (br_if 0 (local.get $left))))"""

# Filling is charged by the byte, so it runs up instructions far faster than a loop would.
_WORK = f"""(loop
    (memory.fill (i32.const {3 * MIB}) (i32.const 1) (i32.const 16384))
    (br_if 0 (i64.lt_u (call $performance_counter (i32.const 0)) (call $arg (i32.const 1)))))"""

_READ = "(call $keep (call $arg (i32.const 0)))"
_TAKE_HALF = (
    "(drop (call $msg_cycles_accept (i64.shr_u (call $msg_cycles_available) (i64.const 1))))"
)


def penpal(*more):
    return canister(
        _KEEP,
        _HEAR,
        _SEND,
        update("send", "(call $send)"),
        composite_query("ask", "(call $send)"),
        update("read", _READ, _TAKE_HALF, "(call $reply_i64 (call $time))"),
        update("work", _WORK, _READ, REPLY),
        update("arm", "(drop (call $global_timer_set (call $arg (i32.const 0))))", REPLY),
        hook("global_timer", f"(call $keep (i64.const {TIMER})) (call $keep (call $time))"),
        query("letters", f"(call $reply (i32.const {_LETTERS}) (global.get $letters))"),
        query("answers", f"(call $reply (i32.const {_ANSWERS}) (global.get $answers))"),
        *more,
        pages=64,
    )


MODULE = penpal()
BEATING = penpal(hook("heartbeat", "(call $keep (call $time))"))


class Penpal:
    """What makes an update returns it in flight. A reader keeps half of the cycles attached."""

    def __init__(self, net, canister):
        self.net = net
        self.id = canister.__principal__()

    @classmethod
    def deploy(cls, net, subnet=None, module=MODULE, **options):
        return cls(net, net.deploy(module, subnet=subnet, **options))

    def __principal__(self):
        return self.id

    def on(self, net):
        return Penpal(net, self)

    def send(self, to, first=1, count=1, **options):
        """It is answered as the last of the letters is."""
        return self.net.submit(self, "send", _order(to, first, count, **options))

    def manage(self, method, argument, **options):
        signature = candid.management().method(method)
        body = signature.encode((argument,))
        call = self.send(self.net.management, method=method, body=body, **options)
        return signature.decode(call.result())

    def ask(self, other):
        """For its letters, in a composite query."""
        return numbers(self.net.query(self, "ask", _order(other, 0, 1, method="letters")))

    def write(self, number):
        """A letter from the user."""
        return self.net.submit(self, "read", words(number))

    def work(self, number, instructions):
        return self.net.submit(self, "work", words(number, instructions))

    def arm(self, time_ns):
        self.net.update(self, "arm", words(time_ns))

    def letters(self):
        return numbers(self.net.query(self, "letters"))

    def answers(self):
        """Each letter's number and its reject code, or 0, in the order of the numbers."""
        flat = numbers(self.net.query(self, "answers"))
        return sorted(zip(flat[::2], flat[1::2], strict=True))


def replied(letters):
    """The `answers` of one whose letters were each answered once, with a reply."""
    return [(number, 0) for number in letters]


def _order(to, first, count, *, method="read", timeout=0, cycles=0, size=8, body=b""):
    callee = bytes(to.__principal__())
    fields = first, count, timeout, cycles, len(body) or size, len(callee), len(method)
    header = words(*fields, 0) + callee.ljust(32, b"\0") + method.encode().ljust(96, b"\0")
    return header + body
