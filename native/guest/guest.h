// What the runtime's C files share.

#pragma once

#include <Python.h>
#include <wasi/api.h>

#include "ic0.h"

#define EXPORT(name) __attribute__((export_name(name)))
// wasi-libc imports these names. Defining them leaves the module with no import but `ic0`.
#define WASI(name) int32_t __imported_wasi_snapshot_preview1_##name

// entry.c
extern bool is_running; // false until the compiler takes the canister's snapshot
callback_t on_reply, on_reject, on_cleanup;
bool bind_entry_points(PyObject *entry);
_Noreturn void fail(const char *message);

// calls.c
void begin_call(const void *callee, size_t callee_size, const void *method, size_t method_size,
                uint32_t env);

// dense.c
bool set_dense(bool on); // returns what it was
bool is_dense(const void *block);
size_t dense_size(const void *block);
void dense_free(void *block);

// files.c
void mount_answer(void);
void ask_compiler(const char *verb, const char *subject);

// heap.c
void install_allocators(void);
bool seal_heap(PyObject *objects);

// wasi.c
void flush_log(void);
extern bool is_seeded;
void mix_seed(const void *seed, size_t size);
void fill_random(uint8_t *dst, size_t size);

// system.c
PyObject *init_ic0(void);
