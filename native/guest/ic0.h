// The System API, as the interface specification gives it for 32-bit modules.

#pragma once

#include <stddef.h>
#include <stdint.h>

typedef unsigned __int128 cycles_t;

#define IC0(name) __attribute__((import_module("ic0"), import_name(#name))) ic0_##name
#define IC0_BLOB(name)                                                                             \
    size_t IC0(name##_size)(void);                                                                 \
    void IC0(name##_copy)(void *dst, size_t offset, size_t size)

IC0_BLOB(msg_arg_data);
IC0_BLOB(msg_caller);
IC0_BLOB(msg_method_name);
IC0_BLOB(msg_reject_msg);
IC0_BLOB(canister_self);
IC0_BLOB(subnet_self);
IC0_BLOB(root_key);
IC0_BLOB(data_certificate);

uint32_t IC0(msg_reject_code)(void);
uint64_t IC0(msg_deadline)(void);
void IC0(msg_reply_data_append)(const void *src, size_t size);
void IC0(msg_reply)(void);
void IC0(msg_reject)(const void *src, size_t size);
void IC0(accept_message)(void);

void IC0(msg_cycles_available128)(cycles_t *dst);
void IC0(msg_cycles_refunded128)(cycles_t *dst);
void IC0(msg_cycles_accept128)(uint64_t high, uint64_t low, cycles_t *dst);
void IC0(cycles_burn128)(uint64_t high, uint64_t low, cycles_t *dst);
void IC0(canister_cycle_balance128)(cycles_t *dst);
void IC0(canister_liquid_cycle_balance128)(cycles_t *dst);
uint32_t IC0(canister_status)(void);
uint64_t IC0(canister_version)(void);

typedef void callback_t(uint32_t env);
void IC0(call_new)(const void *callee, size_t callee_size, const void *name, size_t name_size,
                   callback_t *reply, uint32_t reply_env, callback_t *reject, uint32_t reject_env);
void IC0(call_on_cleanup)(callback_t *cleanup, uint32_t env);
void IC0(call_data_append)(const void *src, size_t size);
void IC0(call_with_best_effort_response)(uint32_t timeout_seconds);
void IC0(call_cycles_add128)(uint64_t high, uint64_t low);
uint32_t IC0(call_perform)(void);

uint64_t IC0(stable64_size)(void);
int64_t IC0(stable64_grow)(uint64_t pages);
void IC0(stable64_write)(uint64_t offset, uint64_t src, uint64_t size);
void IC0(stable64_read)(uint64_t dst, uint64_t offset, uint64_t size);

void IC0(certified_data_set)(const void *src, size_t size);
uint32_t IC0(data_certificate_present)(void);
uint64_t IC0(time)(void);
uint64_t IC0(global_timer_set)(uint64_t timestamp);
uint64_t IC0(performance_counter)(uint32_t kind);
uint32_t IC0(is_controller)(const void *src, size_t size);
uint32_t IC0(in_replicated_execution)(void);

void IC0(cost_call)(uint64_t method_name_size, uint64_t payload_size, cycles_t *dst);
void IC0(cost_create_canister)(cycles_t *dst);
void IC0(cost_http_request)(uint64_t request_size, uint64_t max_response_bytes, cycles_t *dst);
uint32_t IC0(cost_sign_with_ecdsa)(const void *key, size_t size, uint32_t curve, cycles_t *dst);
uint32_t IC0(cost_sign_with_schnorr)(const void *key, size_t size, uint32_t kind, cycles_t *dst);
uint32_t IC0(cost_vetkd_derive_key)(const void *key, size_t size, uint32_t curve, cycles_t *dst);

size_t IC0(env_var_count)(void);
size_t IC0(env_var_name_size)(size_t index);
void IC0(env_var_name_copy)(size_t index, void *dst, size_t offset, size_t size);
uint32_t IC0(env_var_name_exists)(const void *name, size_t name_size);
size_t IC0(env_var_value_size)(const void *name, size_t name_size);
void IC0(env_var_value_copy)(const void *name, size_t name_size, void *dst, size_t offset,
                             size_t size);

void IC0(debug_print)(const void *src, size_t size);
_Noreturn void IC0(trap)(const void *src, size_t size);
