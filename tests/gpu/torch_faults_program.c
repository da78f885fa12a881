/*
 * Shows on a real GPU whether a PyTorch library has the faults that docs/torch.md lists for old
 * releases. It needs only libc10, so no Python environment of that release. It judges nothing.
 *
 *     torch_faults_program [BRIDGE FAULT]     without arguments, it lists the faults
 */
#include <dlfcn.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/size.h"
#include "frameworks/pytorch/compiled/bridge.h"

/* Half a MiB more, since the limit passes through a fraction. */
#define LIMIT (160 * MIB + 512 * KIB)

static const struct bridge *torch;
static int (*memory_info)(size_t *available, size_t *total);
static struct allocsim_error error;
static bool is_poisoning;

static void must(allocsim_status status)
{
    if (status == ALLOCSIM_OK)
        return;
    printf("%.*s\n", (int)strcspn(error.message, "\n"), error.message);
    exit(0);
}

static uint64_t allocate(uint64_t size, uint64_t pool)
{
    uint64_t address = 0;

    must(torch->allocate(size, NULL, pool, &address, &error));
    return address;
}

static void oversize_expandable(void)
{
    uint64_t first = allocate(100 * MIB, 0);

    allocate(20 * MIB, 0);
    must(torch->free(first, &error));
    allocate(120 * MIB, 0);
    puts("the request is granted");
}

static void oversize_in_graph(void)
{
    uint64_t first = allocate(102500 * KIB, 1), live = allocate(1100 * KIB, 1);

    must(torch->free(first, &error));

    uint64_t last = allocate(70 * MIB, 1);
    printf("the request is granted, %s the live block\n",
           live - last < 70 * MIB ? "on top of" : "apart from");
}

/* In place of C++'s own, which the other forms call. It overwrites the object with no address. */
ALLOCSIM_EXPORT void delete_plain(void *pointer) __asm__("_ZdlPv");

void delete_plain(void *pointer)
{
    if (is_poisoning && pointer)
        memset(pointer, 0xdd, malloc_usable_size(pointer));
    else
        free(pointer);
}

static void deleted_block(void)
{
    must(torch->free(allocate(64 * MIB, 0), &error));
    is_poisoning = true;
    allocate(128 * MIB, 0);
    puts("the request is granted");
}

static void one_division(void)
{
    allocate(1001, 0);
    printf("the second block is at %#" PRIx64 "\n", allocate(1024, 0));
}

static const struct fault {
    const char *name, *conf;
    void (*show)(void);
} faults[] = {
    {"oversize-expandable", "expandable_segments:True,max_split_size_mb:64", oversize_expandable},
    {"oversize-in-graph", "expandable_segments:True,max_split_size_mb:64", oversize_in_graph},
    {"deleted-block", "max_split_size_mb:64", deleted_block},
    {"one-division", "roundup_power2_divisions:1", one_division},
};

static void find(void *library, const char *name, void *pointer)
{
    void *symbol = library ? dlsym(library, name) : NULL;

    if (!symbol) {
        fprintf(stderr, "%s\n", dlerror());
        exit(2);
    }
    memcpy(pointer, &symbol, sizeof symbol);
}

static int show(const char *bridge, const struct fault *fault)
{
    size_t available, total;
    void *library;

    if (setenv("PYTORCH_CUDA_ALLOC_CONF", fault->conf, 1) != 0)
        return 2;
    library = dlopen(bridge, RTLD_LAZY);
    find(library, BRIDGE_SYMBOL, (void *)&torch);
    find(library, "cudaMemGetInfo", (void *)&memory_info);
    if (memory_info(&available, &total) != 0) {
        fputs("there is no GPU\n", stderr);
        return 2;
    }
    must(torch->start(fault->conf, (double)LIMIT / (double)total, &error));
    fault->show();
    return 0;
}

int main(int count, char **arguments)
{
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        if (count == 1)
            puts(faults[i].name);
        else if (count == 3 && strcmp(arguments[2], faults[i].name) == 0)
            return show(arguments[1], &faults[i]);
    }
    return count == 1 ? 0 : 2;
}
