// Where the IC enters a canister. Each way in leads to `cannery.cdk._entry`.

#include "guest.h"

bool is_running;

static PyObject *run, *reply, *reject, *cleanup, *describe;

bool bind_entry_points(PyObject *entry) {
    return (run = PyObject_GetAttrString(entry, "run")) &&
           (reply = PyObject_GetAttrString(entry, "reply")) &&
           (reject = PyObject_GetAttrString(entry, "reject")) &&
           (cleanup = PyObject_GetAttrString(entry, "cleanup")) &&
           (describe = PyObject_GetAttrString(entry, "describe"));
}

void fail(const char *message) {
    flush_log();
    ic0_trap(message, strlen(message));
}

static _Noreturn void fail_with_exception(void) {
    PyObject *error = PyErr_GetRaisedException();
    PyObject *text = PyObject_CallOneArg(describe, error);
    PyObject *utf8 = text ? PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace") : NULL;
    if (!utf8) // out of memory, most likely
        fail(Py_TYPE(error)->tp_name);
    flush_log();
    ic0_trap(PyBytes_AS_STRING(utf8), PyBytes_GET_SIZE(utf8));
}

static __attribute__((noinline)) void enter(PyObject *function, uint32_t number) {
    PyObject *argument = PyLong_FromUnsignedLong(number);
    PyObject *result = argument ? PyObject_CallOneArg(function, argument) : NULL;
    if (!result)
        fail_with_exception();
    Py_DECREF(argument);
    Py_DECREF(result);
    flush_log();
}

void on_reply(uint32_t env) { enter(reply, env); }
void on_reject(uint32_t env) { enter(reject, env); }
void on_cleanup(uint32_t env) { enter(cleanup, env); }

// A pool of entry points, `entry 000` to `entry 777` in octal. The compiler renames those that a
// canister uses, so that all canisters have the same code.
#define ENTRY(n)                                                                                   \
    EXPORT("entry " #n) void entry_##n(void) { enter(run, 0##n); }
#define EIGHT(n)                                                                                   \
    ENTRY(n##0) ENTRY(n##1) ENTRY(n##2) ENTRY(n##3) ENTRY(n##4) ENTRY(n##5) ENTRY(n##6) ENTRY(n##7)
#define SIXTY_FOUR(n)                                                                              \
    EIGHT(n##0) EIGHT(n##1) EIGHT(n##2) EIGHT(n##3) EIGHT(n##4) EIGHT(n##5) EIGHT(n##6) EIGHT(n##7)

SIXTY_FOUR(0) SIXTY_FOUR(1) SIXTY_FOUR(2) SIXTY_FOUR(3)
SIXTY_FOUR(4) SIXTY_FOUR(5) SIXTY_FOUR(6) SIXTY_FOUR(7)
