// An allocator for the objects that most messages use: the CDK's and the project's.
//
// pymalloc would put each in some gap left by compiling, all over the heap, and a message pays for
// every region that it reads. Here they lie in the order in which they were made.

#define Py_BUILD_CORE
#include "guest.h"

#include <internal/pycore_gc.h>

enum { CAPACITY = 2 << 20, GRAIN = 8, MAX_BLOCK = 4096 };

typedef struct Block {
    size_t size;
    struct Block *next_free;
    char content[];
} Block;

static char *start, *top;
static Block *free_blocks[MAX_BLOCK / GRAIN + 1]; // by size
static bool is_on;
static PyMemAllocatorEx pymalloc;

bool is_dense(const void *block) { return (char *)block >= start && (char *)block < top; }

size_t dense_size(const void *block) { return ((Block *)block)[-1].size; }

static void *dense_malloc(void *context, size_t size) {
    if (!is_on || !size || size > MAX_BLOCK)
        return pymalloc.malloc(context, size);
    size = _Py_SIZE_ROUND_UP(size, GRAIN);
    Block *block = free_blocks[size / GRAIN];
    if (block) {
        free_blocks[size / GRAIN] = block->next_free;
    } else if (top + sizeof *block + size <= start + CAPACITY) {
        block = (Block *)top;
        top = block->content + size;
    } else {
        return pymalloc.malloc(context, size);
    }
    *block = (Block){size};
    return block->content;
}

static void *dense_calloc(void *context, size_t count, size_t size) {
    void *block = dense_malloc(context, count * size); // Python has checked for overflow
    return block ? memset(block, 0, count * size) : NULL;
}

static void *dense_realloc(void *context, void *block, size_t size) {
    return block ? pymalloc.realloc(context, block, size) : dense_malloc(context, size);
}

// pymalloc hands what is not its own to the raw allocator, and heap.c passes it on to here.
void dense_free(void *content) {
    if (is_running)
        return;
    Block *block = (Block *)content - 1;
    memset(content, 0, block->size);
    if (is_on) {
        block->next_free = free_blocks[block->size / GRAIN];
        free_blocks[block->size / GRAIN] = block;
    }
}

static void use(PyMemAllocatorEx *allocator) {
    PyMem_SetAllocator(PYMEM_DOMAIN_MEM, allocator);
    PyMem_SetAllocator(PYMEM_DOMAIN_OBJ, allocator);
}

bool set_dense(bool on) {
    if (on == is_on)
        return on;
    if (!start) {
        PyMem_GetAllocator(PYMEM_DOMAIN_OBJ, &pymalloc);
        if (!(start = top = calloc(1, CAPACITY)))
            fail("out of memory");
    }
    // Reusing what was freed before now would scatter the new objects among older ones.
    _PyGC_ClearAllFreeLists(PyInterpreterState_Get());
    memset(free_blocks, 0, sizeof free_blocks);
    PyMemAllocatorEx dense = {pymalloc.ctx, dense_malloc, dense_calloc, dense_realloc,
                              pymalloc.free};
    use(on ? &dense : &pymalloc);
    is_on = on;
    return !on;
}
