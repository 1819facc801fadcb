// A read-only file system in the heap: the standard library, and all that the canister bundles.

#include "guest.h"

#include <zlib.h>

enum { ROOT_FD = 3, MAX_FDS = 128, MAX_PATH = 1024 };
static const uint32_t FOLDER = UINT32_MAX; // in place of a size
static const char PROJECT[] = "app/";

typedef struct File {
    struct File *next;
    uint32_t size, packed_size;
    uint8_t *packed;
    char path[]; // with no slash at either end
} File;

typedef struct {
    const File *file;
    uint8_t *content;
    uint64_t position;
} Descriptor;

static File root = {.size = FOLDER, .path = ""};
static File *last = &root;
static uint64_t file_count;
static Descriptor descriptors[MAX_FDS] = {[ROOT_FD] = {&root}};

static const File *find(const char *path) {
    const File *file = &root;
    while (file && strcmp(file->path, path))
        file = file->next;
    return file;
}

static void *allocate(size_t size) {
    void *block = PyMem_RawCalloc(1, size);
    if (!block)
        fail("the bundled files do not fit in memory");
    return block;
}

// Compressing here, and not in the compiler, keeps the host's zlib from deciding a module's bytes.
static void pack(File *file, size_t offset) {
    uLongf size = compressBound(file->size);
    uint8_t *scratch = allocate(size + file->size), *content = scratch + size;
    ic0_msg_arg_data_copy(content, offset, file->size);
    if (compress(scratch, &size, content, file->size) != Z_OK)
        fail("the bundled files do not fit in memory");
    file->packed_size = size;
    file->packed = memcpy(allocate(size), scratch, size);
    explicit_bzero(scratch, content + file->size - scratch);
    PyMem_RawFree(scratch);
}

// The compiler's answer is a run of entries: the sizes of a path and of its content, then both.
void mount_answer(void) {
    for (size_t offset = 0, end = ic0_msg_arg_data_size(); offset < end;) {
        struct {
            uint32_t path, content;
        } sizes;
        ic0_msg_arg_data_copy(&sizes, offset, sizeof sizes);
        File *file = allocate(sizeof *file + sizes.path + 1);
        ic0_msg_arg_data_copy(file->path, offset + sizeof sizes, sizes.path);
        offset += sizeof sizes + sizes.path;
        file->size = sizes.content;
        if (file->size != FOLDER) {
            pack(file, offset);
            offset += file->size;
        }
        last = last->next = file;
        file_count++;
    }
}

static Descriptor *descriptor(uint32_t fd) {
    return fd < MAX_FDS && descriptors[fd].file ? &descriptors[fd] : NULL;
}

// A project's file is bundled when top-level code looks for it, and a folder's when it is listed.
static void bundle(const char *what, const char *path) {
    if (!is_running && !strncmp(path, PROJECT, strlen(PROJECT))) {
        ask_compiler(what, path + strlen(PROJECT));
        mount_answer();
    }
}

// wasi-libc makes every path relative to the root, but leaves `.` and `..` in it.
static const File *resolve(const char *given, size_t size) {
    if (size >= MAX_PATH)
        return NULL;
    char parts[MAX_PATH], path[MAX_PATH] = "";
    memcpy(parts, given, size);
    parts[size] = 0;
    for (char *rest, *part = strtok_r(parts, "/", &rest); part; part = strtok_r(NULL, "/", &rest)) {
        if (!strcmp(part, "..")) {
            char *slash = strrchr(path, '/');
            *(slash ? slash : path) = 0;
        } else if (strcmp(part, ".")) {
            strcat(*path ? strcat(path, "/") : path, part);
        }
    }
    if (!find(path))
        bundle("file", path);
    return find(path);
}

static __wasi_filetype_t type_of(const File *file) {
    return file->size == FOLDER ? __WASI_FILETYPE_DIRECTORY : __WASI_FILETYPE_REGULAR_FILE;
}

static __wasi_filestat_t stat_of(const File *file) {
    __wasi_filestat_t stat = {.ino = (uintptr_t)file, .filetype = type_of(file), .nlink = 1};
    if (file->size == FOLDER)
        stat.mtim = file_count; // Python's importer lists a folder again when this changes
    else
        stat.size = file->size;
    return stat;
}

WASI(fd_prestat_get)(uint32_t fd, __wasi_prestat_t *out) {
    *out = (__wasi_prestat_t){__WASI_PREOPENTYPE_DIR, {{1}}};
    return fd == ROOT_FD ? 0 : EBADF;
}

WASI(fd_prestat_dir_name)(uint32_t, char *name, size_t) {
    *name = '/';
    return 0;
}

WASI(path_filestat_get)(uint32_t, uint32_t, const char *path, size_t size, __wasi_filestat_t *out) {
    const File *file = resolve(path, size);
    if (!file)
        return ENOENT;
    *out = stat_of(file);
    return 0;
}

WASI(path_open)(uint32_t, uint32_t, const char *path, size_t size, uint32_t flags, uint64_t rights,
                uint64_t, uint32_t, uint32_t *out) {
    if (flags & (__WASI_OFLAGS_CREAT | __WASI_OFLAGS_TRUNC) || rights & __WASI_RIGHTS_FD_WRITE)
        return EROFS;
    const File *file = resolve(path, size);
    if (!file)
        return ENOENT;
    if (flags & __WASI_OFLAGS_DIRECTORY && file->size != FOLDER)
        return ENOTDIR;
    if (file->size == FOLDER)
        bundle("folder", file->path);
    uint32_t fd = ROOT_FD;
    while (descriptor(fd))
        fd++;
    if (fd == MAX_FDS)
        return EMFILE;

    uint8_t *content = NULL;
    if (file->size != FOLDER) {
        uLongf unpacked = file->size;
        content = PyMem_RawMalloc(file->size);
        if (!content || uncompress(content, &unpacked, file->packed, file->packed_size) != Z_OK) {
            PyMem_RawFree(content);
            return ENOMEM;
        }
    }
    descriptors[*out = fd] = (Descriptor){file, content};
    return 0;
}

WASI(fd_close)(uint32_t fd) {
    Descriptor *open = descriptor(fd);
    if (!open || fd == ROOT_FD)
        return EBADF;
    PyMem_RawFree(open->content);
    *open = (Descriptor){};
    return 0;
}

WASI(fd_filestat_get)(uint32_t fd, __wasi_filestat_t *out) {
    if (fd < ROOT_FD)
        *out = (__wasi_filestat_t){.filetype = __WASI_FILETYPE_UNKNOWN};
    else if (descriptor(fd))
        *out = stat_of(descriptor(fd)->file);
    else
        return EBADF;
    return 0;
}

WASI(fd_fdstat_get)(uint32_t fd, __wasi_fdstat_t *out) {
    if (fd >= ROOT_FD && !descriptor(fd))
        return EBADF;
    __wasi_filetype_t type = fd < ROOT_FD ? __WASI_FILETYPE_UNKNOWN : type_of(descriptor(fd)->file);
    *out = (__wasi_fdstat_t){type, .fs_rights_base = -1, .fs_rights_inheriting = -1};
    return 0;
}

WASI(fd_read)(uint32_t fd, const __wasi_iovec_t *buffers, size_t count, size_t *out) {
    *out = 0;
    if (fd == STDIN_FILENO)
        return 0;
    Descriptor *open = descriptor(fd);
    if (!open || !open->content)
        return open ? EISDIR : EBADF;
    for (size_t i = 0; i < count && open->position < open->file->size; i++) {
        size_t size = Py_MIN(buffers[i].buf_len, open->file->size - open->position);
        memcpy(buffers[i].buf, open->content + open->position, size);
        open->position += size;
        *out += size;
    }
    return 0;
}

WASI(fd_seek)(uint32_t fd, int64_t offset, uint32_t whence, uint64_t *out) {
    Descriptor *open = descriptor(fd);
    if (!open)
        return fd < ROOT_FD ? ESPIPE : EBADF;
    uint64_t origin = whence == __WASI_WHENCE_CUR   ? open->position
                      : whence == __WASI_WHENCE_END ? open->file->size
                                                    : 0;
    if ((int64_t)(origin + offset) < 0)
        return EINVAL;
    *out = open->position = origin + offset;
    return 0;
}

WASI(fd_tell)(uint32_t fd, uint64_t *out) {
    return __imported_wasi_snapshot_preview1_fd_seek(fd, 0, __WASI_WHENCE_CUR, out);
}

// The name of `file` if it lies directly in `folder`.
static const char *name_in(const File *folder, const File *file) {
    size_t size = strlen(folder->path);
    if (size && (strncmp(file->path, folder->path, size) || file->path[size] != '/'))
        return NULL;
    const char *name = file->path + size + (size > 0);
    return strchr(name, '/') ? NULL : name;
}

// A cookie is the number of files, of the whole list, that have been passed.
WASI(fd_readdir)(uint32_t fd, uint8_t *buffer, size_t capacity, uint64_t cookie, size_t *out) {
    const Descriptor *open = descriptor(fd);
    if (!open || open->content)
        return open ? ENOTDIR : EBADF;
    *out = 0;
    uint64_t passed = 0;
    for (const File *file = root.next; file && *out < capacity; file = file->next) {
        const char *name = ++passed > cookie ? name_in(open->file, file) : NULL;
        if (!name)
            continue;
        struct {
            __wasi_dirent_t header;
            char name[MAX_PATH];
        } entry = {{passed, (uintptr_t)file, strnlen(name, MAX_PATH), type_of(file)}};
        memcpy(entry.name, name, entry.header.d_namlen);
        size_t size = Py_MIN(sizeof entry.header + entry.header.d_namlen, capacity - *out);
        memcpy(buffer + *out, &entry, size);
        *out += size;
    }
    return 0;
}
