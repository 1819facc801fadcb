// The `_ic0` module: the System API for Python. `cannery/cdk/_system.py` has its signatures.

#include "guest.h"

static PyObject *refuse(const char *name) {
    PyObject *system = PyImport_ImportModule("cannery.cdk._system");
    PyObject *error = system ? PyObject_GetAttrString(system, "NotRunning") : NULL;
    if (error)
        PyErr_Format(error, "`ic0.%s` needs a running canister.", name);
    Py_XDECREF(error);
    Py_XDECREF(system);
    return NULL;
}

// Opens a function that needs a running canister.
#define FUNCTION(name)                                                                             \
    static PyObject *name##_body(PyObject *args);                                                  \
    static PyObject *py_##name(PyObject *, PyObject *args) {                                       \
        return is_running ? name##_body(args) : refuse(#name);                                     \
    }                                                                                              \
    static PyObject *name##_body([[maybe_unused]] PyObject *args)

#define PARSE(...)                                                                                 \
    if (!PyArg_ParseTuple(args, __VA_ARGS__))                                                      \
    return NULL

// Converters for `O&`. Python's own for unsigned numbers wrap around in silence.

static int to_u64(PyObject *number, uint64_t *out) {
    *out = PyLong_AsUnsignedLongLong(number);
    return !PyErr_Occurred();
}

static int to_u32(PyObject *number, uint32_t *out) {
    *out = PyLong_AsUnsignedLong(number);
    return !PyErr_Occurred();
}

static int to_cycles(PyObject *number, cycles_t *out) {
    if (!PyLong_Check(number)) {
        PyErr_Format(PyExc_TypeError, "cycles are an int, not %T", number);
        return 0;
    }
    PyLongObject *amount = (PyLongObject *)number;
    return !_PyLong_AsByteArray(amount, (uint8_t *)out, sizeof *out, true, false, true);
}

static PyObject *from_cycles(cycles_t cycles) {
    return _PyLong_FromByteArray((uint8_t *)&cycles, sizeof cycles, true, false);
}

static PyObject *blob(size_t size, void copy(void *, size_t, size_t)) {
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, size);
    if (bytes)
        copy(PyBytes_AS_STRING(bytes), 0, size);
    return bytes;
}

static PyObject *decoded(PyObject *bytes) {
    PyObject *text = bytes ? PyUnicode_FromEncodedObject(bytes, "utf-8", "replace") : NULL;
    Py_XDECREF(bytes);
    return text;
}

// Gives `sink` a text that may hold lone surrogates, which UTF-8 cannot.
static PyObject *send_text(PyObject *args, void sink(const void *, size_t)) {
    PyObject *text;
    PARSE("U", &text);
    PyObject *utf8 = PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace");
    if (!utf8)
        return NULL;
    flush_log();
    sink(PyBytes_AS_STRING(utf8), PyBytes_GET_SIZE(utf8));
    Py_DECREF(utf8);
    Py_RETURN_NONE;
}

#define BLOB(name) blob(ic0_##name##_size(), ic0_##name##_copy)
#define RETURNS_BYTES(name)                                                                        \
    FUNCTION(name) { return BLOB(name); }
#define RETURNS_TEXT(name)                                                                         \
    FUNCTION(name) { return decoded(BLOB(name)); }
#define RETURNS_NUMBER(name)                                                                       \
    FUNCTION(name) { return PyLong_FromUnsignedLongLong(ic0_##name()); }
#define RETURNS_CYCLES(name, import)                                                               \
    FUNCTION(name) {                                                                               \
        cycles_t cycles;                                                                           \
        import(&cycles);                                                                           \
        return from_cycles(cycles);                                                                \
    }
#define MOVES_CYCLES(name)                                                                         \
    FUNCTION(name) {                                                                               \
        cycles_t cycles;                                                                           \
        PARSE("O&", to_cycles, &cycles);                                                           \
        ic0_##name##128(cycles >> 64, cycles, &cycles);                                            \
        return from_cycles(cycles);                                                                \
    }
#define PRICES_SIZES(name)                                                                         \
    FUNCTION(name) {                                                                               \
        uint64_t first, second;                                                                    \
        cycles_t cycles;                                                                           \
        PARSE("O&O&", to_u64, &first, to_u64, &second);                                            \
        ic0_##name(first, second, &cycles);                                                        \
        return from_cycles(cycles);                                                                \
    }
#define PRICES_KEY(name)                                                                           \
    FUNCTION(name) {                                                                               \
        const char *key;                                                                           \
        uint32_t kind;                                                                             \
        cycles_t cycles;                                                                           \
        PARSE("sO&", &key, to_u32, &kind);                                                         \
        if (ic0_##name(key, strlen(key), kind, &cycles))                                           \
            return PyErr_Format(PyExc_ValueError, "There is no key '%s' of that kind.", key);      \
        return from_cycles(cycles);                                                                \
    }

RETURNS_BYTES(msg_arg_data)
RETURNS_BYTES(msg_caller)
RETURNS_BYTES(canister_self)
RETURNS_BYTES(subnet_self)
RETURNS_BYTES(root_key)
RETURNS_TEXT(msg_method_name)
RETURNS_TEXT(msg_reject_msg)
RETURNS_NUMBER(msg_deadline)
RETURNS_NUMBER(msg_reject_code)
RETURNS_NUMBER(canister_status)
RETURNS_NUMBER(canister_version)
RETURNS_NUMBER(time)
RETURNS_CYCLES(msg_cycles_available, ic0_msg_cycles_available128)
RETURNS_CYCLES(msg_cycles_refunded, ic0_msg_cycles_refunded128)
RETURNS_CYCLES(canister_cycle_balance, ic0_canister_cycle_balance128)
RETURNS_CYCLES(canister_liquid_cycle_balance, ic0_canister_liquid_cycle_balance128)
RETURNS_CYCLES(cost_create_canister, ic0_cost_create_canister)
MOVES_CYCLES(msg_cycles_accept)
MOVES_CYCLES(cycles_burn)
PRICES_SIZES(cost_call)
PRICES_SIZES(cost_http_request)
PRICES_KEY(cost_sign_with_ecdsa)
PRICES_KEY(cost_sign_with_schnorr)
PRICES_KEY(cost_vetkd_derive_key)

FUNCTION(msg_reply) {
    const char *data;
    Py_ssize_t size;
    PARSE("y#", &data, &size);
    ic0_msg_reply_data_append(data, size);
    ic0_msg_reply();
    Py_RETURN_NONE;
}

FUNCTION(msg_reject) { return send_text(args, ic0_msg_reject); }

FUNCTION(accept_message) {
    ic0_accept_message();
    Py_RETURN_NONE;
}

FUNCTION(call) {
    const char *callee, *method, *arg;
    Py_ssize_t callee_size, method_size, arg_size;
    cycles_t cycles;
    PyObject *timeout;
    uint32_t seconds, env;
    PARSE("y#s#y#O&OO&", &callee, &callee_size, &method, &method_size, &arg, &arg_size, to_cycles,
          &cycles, &timeout, to_u32, &env);
    if (timeout != Py_None && !to_u32(timeout, &seconds))
        return NULL;
    begin_call(callee, callee_size, method, method_size, env);
    ic0_call_data_append(arg, arg_size);
    if (cycles) // a composite query may not add any, not even none
        ic0_call_cycles_add128(cycles >> 64, cycles);
    if (timeout != Py_None)
        ic0_call_with_best_effort_response(seconds);
    return PyLong_FromUnsignedLong(ic0_call_perform());
}

FUNCTION(stable_size) { return PyLong_FromUnsignedLongLong(ic0_stable64_size()); }

FUNCTION(stable_grow) {
    uint64_t pages;
    PARSE("O&", to_u64, &pages);
    return PyLong_FromLongLong(ic0_stable64_grow(pages));
}

FUNCTION(stable_read) {
    uint64_t offset;
    uint32_t size;
    PARSE("O&O&", to_u64, &offset, to_u32, &size);
    PyObject *bytes = size > PY_SSIZE_T_MAX ? PyErr_NoMemory() : PyBytes_FromStringAndSize(0, size);
    if (bytes)
        ic0_stable64_read((uintptr_t)PyBytes_AS_STRING(bytes), offset, size);
    return bytes;
}

FUNCTION(stable_write) {
    uint64_t offset;
    Py_buffer data;
    PARSE("O&y*", to_u64, &offset, &data);
    ic0_stable64_write(offset, (uintptr_t)data.buf, data.len);
    PyBuffer_Release(&data);
    Py_RETURN_NONE;
}

FUNCTION(certified_data_set) {
    const char *data;
    Py_ssize_t size;
    PARSE("y#", &data, &size);
    ic0_certified_data_set(data, size);
    Py_RETURN_NONE;
}

FUNCTION(data_certificate) {
    return ic0_data_certificate_present() ? BLOB(data_certificate) : Py_None;
}

FUNCTION(global_timer_set) {
    uint64_t timestamp;
    PARSE("O&", to_u64, &timestamp);
    return PyLong_FromUnsignedLongLong(ic0_global_timer_set(timestamp));
}

FUNCTION(performance_counter) {
    uint32_t kind;
    PARSE("O&", to_u32, &kind);
    return PyLong_FromUnsignedLongLong(ic0_performance_counter(kind));
}

FUNCTION(is_controller) {
    const char *principal;
    Py_ssize_t size;
    PARSE("y#", &principal, &size);
    return PyBool_FromLong(ic0_is_controller(principal, size));
}

FUNCTION(in_replicated_execution) { return PyBool_FromLong(ic0_in_replicated_execution()); }

FUNCTION(env_var_names) {
    PyObject *names = PyList_New(ic0_env_var_count());
    for (Py_ssize_t i = 0; names && i < PyList_GET_SIZE(names); i++) {
        PyObject *name = PyBytes_FromStringAndSize(NULL, ic0_env_var_name_size(i));
        if (name)
            ic0_env_var_name_copy(i, PyBytes_AS_STRING(name), 0, PyBytes_GET_SIZE(name));
        if ((name = decoded(name)))
            PyList_SET_ITEM(names, i, name);
        else
            Py_CLEAR(names);
    }
    return names;
}

FUNCTION(env_var) {
    const char *name;
    Py_ssize_t size;
    PARSE("s#", &name, &size);
    if (!ic0_env_var_name_exists(name, size))
        Py_RETURN_NONE;
    PyObject *value = PyBytes_FromStringAndSize(NULL, ic0_env_var_value_size(name, size));
    if (value)
        ic0_env_var_value_copy(name, size, PyBytes_AS_STRING(value), 0, PyBytes_GET_SIZE(value));
    return decoded(value);
}

FUNCTION(trap) { return send_text(args, ic0_trap); }

FUNCTION(seed_randomness) {
    const char *seed;
    Py_ssize_t size;
    PARSE("y#", &seed, &size);
    mix_seed(seed, size);
    PyObject *random = PyDict_GetItemString(PyImport_GetModuleDict(), "random");
    return random ? PyObject_CallMethod(random, "seed", NULL) : Py_None;
}

static PyObject *py_debug_print(PyObject *, PyObject *args) {
    return send_text(args, ic0_debug_print);
}

static PyObject *py_is_running(PyObject *, PyObject *) { return PyBool_FromLong(is_running); }
static PyObject *py_is_seeded(PyObject *, PyObject *) { return PyBool_FromLong(is_seeded); }

#define PLAIN(name) {#name, py_##name, METH_NOARGS}
#define TAKING(name) {#name, py_##name, METH_VARARGS}

static PyMethodDef methods[] = {
    PLAIN(is_running),
    PLAIN(is_seeded),
    TAKING(seed_randomness),
    PLAIN(msg_arg_data),
    PLAIN(msg_caller),
    PLAIN(msg_method_name),
    PLAIN(msg_deadline),
    PLAIN(msg_reject_code),
    PLAIN(msg_reject_msg),
    TAKING(msg_reply),
    TAKING(msg_reject),
    PLAIN(accept_message),
    PLAIN(msg_cycles_available),
    PLAIN(msg_cycles_refunded),
    TAKING(msg_cycles_accept),
    TAKING(cycles_burn),
    PLAIN(canister_self),
    PLAIN(canister_cycle_balance),
    PLAIN(canister_liquid_cycle_balance),
    PLAIN(canister_status),
    PLAIN(canister_version),
    PLAIN(subnet_self),
    TAKING(call),
    PLAIN(stable_size),
    TAKING(stable_grow),
    TAKING(stable_read),
    TAKING(stable_write),
    PLAIN(root_key),
    TAKING(certified_data_set),
    PLAIN(data_certificate),
    PLAIN(time),
    TAKING(global_timer_set),
    TAKING(performance_counter),
    TAKING(is_controller),
    PLAIN(in_replicated_execution),
    TAKING(cost_call),
    PLAIN(cost_create_canister),
    TAKING(cost_http_request),
    TAKING(cost_sign_with_ecdsa),
    TAKING(cost_sign_with_schnorr),
    TAKING(cost_vetkd_derive_key),
    PLAIN(env_var_names),
    TAKING(env_var),
    TAKING(debug_print),
    TAKING(trap),
    {},
};

PyObject *init_ic0(void) {
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_ic0", .m_methods = methods};
    return PyModuleDef_Init(&module);
}
