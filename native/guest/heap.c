// Prepares the heap for its snapshot.
//
// The IC charges for each 64 KiB region that a message reads, and as much again for each that it
// writes. That outweighs the work of a small call, so a message should write in few places.

#define Py_BUILD_CORE
#include "guest.h"

#include <internal/pycore_interp.h>
#include <malloc.h>

enum { REGION_SIZE = 64 << 10, FRAME_STACK_SIZE = 16 << 10, PINNED_SIZE = 80 };

// A snapshot leaves out runs of zeros, so while building, what is freed is wiped.
static void raw_free(void *, void *block) {
    if (is_dense(block))
        return dense_free(block);
    if (block && !is_running)
        explicit_bzero(block, malloc_usable_size(block));
    free(block);
}

static void *raw_realloc(void *, void *block, size_t size) {
    size = size ? size : 1;
    if (!block || (is_running && !is_dense(block)))
        return realloc(block, size);
    size_t old_size = is_dense(block) ? dense_size(block) : malloc_usable_size(block);
    if (size <= old_size && is_dense(block))
        return block;
    void *moved = malloc(size);
    if (moved) {
        memcpy(moved, block, Py_MIN(size, old_size));
        raw_free(NULL, block);
    }
    return moved;
}

// pymalloc's arenas and Python's frame stack come from here. The first of each to be asked for
// after sealing lie side by side, as every message writes to both.
static char *spare_frame_stack, *spare_arena;
static char *hot_start, *hot_end;

static void *arena_alloc(void *, size_t size) {
    char **spare = size == FRAME_STACK_SIZE ? &spare_frame_stack
                   : size == ARENA_SIZE     ? &spare_arena
                                            : NULL;
    if (!spare || !*spare)
        return malloc(size);
    void *block = *spare;
    *spare = NULL;
    return block;
}

static void arena_free(void *, void *block, size_t size) {
    if ((char *)block >= hot_start && (char *)block < hot_end)
        *(size == ARENA_SIZE ? &spare_arena : &spare_frame_stack) = block;
    else
        raw_free(NULL, block);
}

void install_allocators(void) {
    PyMemAllocatorEx raw;
    PyMem_GetAllocator(PYMEM_DOMAIN_RAW, &raw);
    raw.realloc = raw_realloc;
    raw.free = raw_free;
    PyMem_SetAllocator(PYMEM_DOMAIN_RAW, &raw);
    PyObject_SetArenaAllocator(&(PyObjectArenaAllocator){NULL, arena_alloc, arena_free});
}

// An immortal object's reference count is never written. `pending` gets those yet to be looked in.
static int immortalize(PyObject *object, void *pending) {
    if (!object || _Py_IsImmortal(object))
        return 0;
    object->ob_refcnt = _Py_IMMORTAL_REFCNT;
    return PyList_Append(pending, object);
}

static int immortalize_parts(PyObject *object, PyObject *pending) {
    int failed = 0;
    // The collector's traversal skips what cannot be part of a cycle.
    if (PyCode_Check(object)) {
        PyCodeObject *code = (PyCodeObject *)object;
        PyObject *parts[] = {code->co_consts, code->co_names,    code->co_localsplusnames,
                             code->co_name,   code->co_qualname, code->co_filename};
        for (size_t i = 0; i < Py_ARRAY_LENGTH(parts); i++)
            failed |= immortalize(parts[i], pending);
    } else if (PyDict_Check(object)) {
        PyObject *key;
        for (Py_ssize_t position = 0; PyDict_Next(object, &position, &key, NULL);)
            failed |= immortalize(key, pending);
    }
    if (PyObject_IS_GC(object))
        failed |= Py_TYPE(object)->tp_traverse(object, immortalize, pending);
    return failed;
}

// Takes every free block for good, so that new objects lie together and not in old ones' gaps.
static void plug_gaps(struct _obmalloc_state *state) {
    while (state->mgmt.usable_arenas)
        PyObject_Calloc(1, SMALL_REQUEST_THRESHOLD);
    for (unsigned size_class = 0; size_class < NB_SMALL_SIZE_CLASSES; size_class++) {
        poolp *pool = &state->pools.used[2 * size_class];
        while (*pool != (*pool)->nextpool)
            PyObject_Calloc(1, INDEX2SIZE(size_class));
    }
}

// `objects` is a list of all that the collector knows. No Python frame may be running.
bool seal_heap(PyObject *objects) {
    PyThreadState *thread = PyThreadState_Get();
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(objects); i++)
        PyList_GET_ITEM(objects, i)->ob_refcnt = _Py_IMMORTAL_REFCNT;
    // Freeing a name that only the method cache holds would open a gap again.
    struct type_cache *cache = &thread->interp->types.type_cache;
    for (size_t i = 0; i < Py_ARRAY_LENGTH(cache->hashtable); i++)
        if (immortalize(cache->hashtable[i].name, objects))
            return false;
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(objects); i++)
        if (immortalize_parts(PyList_GET_ITEM(objects, i), objects))
            return false;
    Py_DECREF(objects);

    _PyGC_ClearAllFreeLists(thread->interp);
    PyObject_GC_UnTrack(PySlice_New(NULL, NULL, NULL)); // the one spare object that this leaves
    plug_gaps(thread->interp->obmalloc);
    if (posix_memalign((void **)&hot_start, REGION_SIZE, FRAME_STACK_SIZE + ARENA_SIZE))
        return PyErr_NoMemory();
    spare_frame_stack = hot_start;
    spare_arena = spare_frame_stack + FRAME_STACK_SIZE;
    hot_end = spare_arena + ARENA_SIZE;
    raw_free(NULL, thread->datastack_chunk);
    thread->datastack_chunk = NULL;
    thread->datastack_top = thread->datastack_limit = NULL;
    // A block kept in each pool of small objects saves the writes of freeing an empty pool.
    for (size_t size = ALIGNMENT; size <= PINNED_SIZE; size += ALIGNMENT)
        PyObject_Calloc(1, size);
    return true;
}
