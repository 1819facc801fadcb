// What the compiler calls, and the `_compiler` module through which Python answers it.
//
// The compiler stands in for `ic0`. The guest asks it something by replying with a question, and
// finds the answer as the message's argument.

#include "guest.h"

void ask_compiler(const char *verb, const char *subject) {
    ic0_msg_reply_data_append(verb, strlen(verb));
    ic0_msg_reply_data_append(" ", 1);
    ic0_msg_reply_data_append(subject, strlen(subject));
    ic0_msg_reply();
}

static PyObject *ask(PyObject *, PyObject *args) {
    const char *verb, *subject = "";
    if (!PyArg_ParseTuple(args, "s|s", &verb, &subject))
        return NULL;
    if (is_running)
        return PyErr_Format(PyExc_RuntimeError, "the canister has already been built");
    ask_compiler(verb, subject);
    PyObject *answer = PyBytes_FromStringAndSize(NULL, ic0_msg_arg_data_size());
    if (answer)
        ic0_msg_arg_data_copy(PyBytes_AS_STRING(answer), 0, PyBytes_GET_SIZE(answer));
    return answer;
}

static PyObject *bundle(PyObject *, PyObject *args) {
    const char *module;
    if (!PyArg_ParseTuple(args, "s", &module))
        return NULL;
    if (is_running)
        Py_RETURN_FALSE;
    ask_compiler("module", module);
    mount_answer();
    return PyBool_FromLong(ic0_msg_arg_data_size() > 0);
}

static PyObject *pack_densely(PyObject *, PyObject *on) {
    return PyBool_FromLong(!is_running && set_dense(on == Py_True));
}

static PyObject *init_compiler(void) {
    static PyMethodDef methods[] = {
        {"ask", ask, METH_VARARGS},
        {"bundle", bundle, METH_VARARGS},
        {"pack_densely", pack_densely, METH_O},
        {},
    };
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_compiler", .m_methods = methods};
    return PyModuleDef_Init(&module);
}

static PyObject *checked(PyObject *result) {
    if (!result) {
        PyErr_Print();
        fail("the runtime raised an exception");
    }
    return result;
}

static PyObject *call(const char *module, const char *function) {
    return checked(PyObject_CallMethod(checked(PyImport_ImportModule(module)), function, NULL));
}

// Mounts the files that are the message's argument, and starts Python on them.
EXPORT("start") void start(void) {
    mount_answer();
    PyImport_AppendInittab("_ic0", init_ic0);
    PyImport_AppendInittab("_compiler", init_compiler);

    PyPreConfig preconfig;
    PyPreConfig_InitIsolatedConfig(&preconfig);
    preconfig.utf8_mode = 1;
    Py_PreInitialize(&preconfig);
    install_allocators();

    PyConfig config;
    PyConfig_InitIsolatedConfig(&config);
    config.use_hash_seed = 1;
    config.site_import = config.write_bytecode = config.buffered_stdio = 0;
    config.module_search_paths_set = 1;
    PyWideStringList_Append(&config.module_search_paths, L"/python/lib");
    PyWideStringList_Append(&config.module_search_paths, L"/python/packages");
    PyConfig_SetString(&config, &config.home, L"/python");
    PyConfig_SetString(&config, &config.stdio_errors, L"backslashreplace");
    PyStatus status = Py_InitializeFromConfig(&config);
    if (PyStatus_Exception(status))
        fail(status.err_msg);
    call("_canister.startup", "start");
}

// Imports the user's code and, if that goes well, leaves the heap ready for its snapshot.
EXPORT("build") void build(void) {
    if (call("_canister.build", "build") == Py_True) {
        PyObject *entry = checked(PyImport_ImportModule("cannery.cdk._entry"));
        flush_log();
        if (!bind_entry_points(entry) || !seal_heap(call("_canister.build", "survivors")))
            checked(NULL);
        is_running = true;
    }
    flush_log();
}

// After a trap in `build`, tells the compiler each line that was being run, innermost first.
EXPORT("locate") void locate(void) {
    PyThreadState *thread = PyInterpreterState_ThreadHead(PyInterpreterState_Main());
    for (PyFrameObject *at = PyThreadState_GetFrame(thread); at; at = PyFrame_GetBack(at)) {
        PyObject *file = PyFrame_GetCode(at)->co_filename;
        PyObject *place = PyUnicode_FromFormat("%d %U", PyFrame_GetLineNumber(at), file);
        ask_compiler("frame", PyUnicode_AsUTF8(place));
    }
}
