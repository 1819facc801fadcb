// The IC remembers a callback by its place in the table, even across an upgrade to another
// runtime. This file is linked first and takes no other address, so those places never change.

#include "guest.h"

void begin_call(const void *callee, size_t callee_size, const void *method, size_t method_size,
                uint32_t env) {
    ic0_call_new(callee, callee_size, method, method_size, on_reply, env, on_reject, env);
    ic0_call_on_cleanup(on_cleanup, env);
}
