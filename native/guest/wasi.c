// The rest of the operating system that CPython expects: a log, a clock, randomness, and refusals.

#include "guest.h"

#include <Hacl_Hash_SHA2.h>

enum { MAX_RECORD = 32 << 10, HASH_SIZE = 32 };

// What has been printed since the last record of the log.
static char *record;
static size_t record_size;

void flush_log(void) {
    if (record_size) {
        ic0_debug_print(record, record_size - (record[record_size - 1] == '\n'));
        record_size = 0;
    }
}

// `print` writes its ending apart from its values, so each `print` makes one record.
WASI(fd_write)(uint32_t fd, const __wasi_ciovec_t *buffers, size_t count, size_t *out) {
    if (fd != STDOUT_FILENO && fd != STDERR_FILENO)
        return EBADF;
    if (!record && !(record = malloc(MAX_RECORD)))
        return ENOMEM;
    *out = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t done = 0, size; done < buffers[i].buf_len; done += size) {
            if (record_size == MAX_RECORD)
                flush_log();
            size = Py_MIN(buffers[i].buf_len - done, MAX_RECORD - record_size);
            memcpy(record + record_size, buffers[i].buf + done, size);
            record_size += size;
        }
        *out += buffers[i].buf_len;
    }
    if (record_size && record[record_size - 1] == '\n')
        flush_log();
    return 0;
}

// A project's files are the ones with relative names.
static bool is_project_running(void) {
    PyFrameObject *frame = PyThreadState_GetUnchecked() ? PyEval_GetFrame() : NULL;
    if (!frame)
        return false;
    PyCodeObject *code = PyFrame_GetCode(frame);
    Py_UCS4 first = PyUnicode_READ_CHAR(code->co_filename, 0);
    Py_DECREF(code);
    return first != '/' && first != '<';
}

// There is no time during a build. Libraries such as `logging` read the clock as they are imported
// and get zero, but in the user's own code that would be a silent mistake.
WASI(clock_time_get)(uint32_t, uint64_t, uint64_t *out) {
    *out = is_running ? ic0_time() : 0;
    return !is_running && is_project_running() ? ENOTCAPABLE : 0;
}

WASI(clock_res_get)(uint32_t, uint64_t *out) {
    *out = 1;
    return 0;
}

bool is_seeded;
static uint8_t key[HASH_SIZE];

static void keyed_hash(uint8_t *digest, char purpose, const void *data, size_t size) {
    uint8_t input[1 + 2 * HASH_SIZE] = {purpose};
    memcpy(input + 1, key, HASH_SIZE);
    Hacl_Hash_SHA2_hash_256(input + 1 + HASH_SIZE, (uint8_t *)data, size);
    Hacl_Hash_SHA2_hash_256(digest, input, sizeof input);
}

void mix_seed(const void *seed, size_t size) {
    keyed_hash(key, 's', seed, size);
    is_seeded = true;
}

// A query or a trap undoes its change to the key. The context keeps what such a message saw from
// being what a later update gets.
void fill_random(uint8_t *dst, size_t size) {
    uint64_t context[] = {0, ic0_time(), ic0_canister_version(), ic0_in_replicated_execution(),
                          ic0_performance_counter(0)};
    for (size_t done = 0; done < size; done += HASH_SIZE, context[0]++) {
        uint8_t block[HASH_SIZE];
        keyed_hash(block, 'o', context, sizeof context);
        memcpy(dst + done, block, Py_MIN(HASH_SIZE, size - done));
    }
    keyed_hash(key, 'k', context, sizeof context);
}

WASI(random_get)(uint8_t *dst, size_t size) {
    if (!is_seeded)
        return EIO;
    fill_random(dst, size);
    return 0;
}

WASI(environ_sizes_get)(size_t *count, size_t *size) { return *count = *size = 0; }

void __imported_wasi_snapshot_preview1_proc_exit(int32_t) { fail("Python exited."); }

#define i int32_t
#define I int64_t
#define ANSWER(code, name, ...)                                                                    \
    WASI(name)(__VA_ARGS__) { return code; }

ANSWER(0, environ_get, i, i)
ANSWER(0, sched_yield, void)
ANSWER(EINVAL, path_readlink, i, i, i, i, i, i)
ANSWER(EROFS, fd_allocate, i, I, I)
ANSWER(EROFS, fd_filestat_set_size, i, I)
ANSWER(EROFS, fd_filestat_set_times, i, I, I, i)
ANSWER(EROFS, fd_pwrite, i, i, i, I, i)
ANSWER(EROFS, path_create_directory, i, i, i)
ANSWER(EROFS, path_filestat_set_times, i, i, i, i, I, I, i)
ANSWER(EROFS, path_link, i, i, i, i, i, i, i)
ANSWER(EROFS, path_remove_directory, i, i, i)
ANSWER(EROFS, path_rename, i, i, i, i, i, i)
ANSWER(EROFS, path_symlink, i, i, i, i, i)
ANSWER(EROFS, path_unlink_file, i, i, i)
ANSWER(ENOSYS, fd_advise, i, I, I, i)
ANSWER(ENOSYS, fd_datasync, i)
ANSWER(ENOSYS, fd_fdstat_set_flags, i, i)
ANSWER(ENOSYS, fd_pread, i, i, i, I, i)
ANSWER(ENOSYS, fd_sync, i)
ANSWER(ENOSYS, poll_oneoff, i, i, i, i)
ANSWER(ENOSYS, sock_accept, i, i, i)
ANSWER(ENOSYS, sock_recv, i, i, i, i, i, i)
ANSWER(ENOSYS, sock_send, i, i, i, i, i)
ANSWER(ENOSYS, sock_shutdown, i, i)
