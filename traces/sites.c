#include "traces/sites.h"

#include <stdio.h>
#include <string.h>

#include "base/size.h"

allocsim_status sites_add_frame(struct sites *sites, struct frame frame, uint32_t *number)
{
    return interner_add(&sites->frames, &frame, sizeof frame, number);
}

allocsim_status sites_add(struct sites *sites, struct stack stack, uint32_t *site)
{
    *site = SITE_NONE;
    if (stack.depth == 0)
        return ALLOCSIM_OK;
    TRY(interner_add(&sites->stacks, stack.frames, stack.depth * sizeof *stack.frames, site));
    ++*site;
    return ALLOCSIM_OK;
}

size_t sites_count(const struct sites *sites)
{
    return interner_count(&sites->stacks) + 1;
}

struct stack sites_stack(const struct sites *sites, uint32_t site)
{
    if (site == SITE_NONE)
        return (struct stack){0};
    return (struct stack){interner_bytes(&sites->stacks, site - 1),
                          interner_length(&sites->stacks, site - 1) / sizeof(uint32_t)};
}

const struct frame *sites_frame(const struct sites *sites, uint32_t number)
{
    return interner_bytes(&sites->frames, number);
}

const char *sites_string(const struct sites *sites, uint32_t number)
{
    return interner_bytes(&sites->strings, number);
}

enum ownership {
    NATIVE,
    FRAMEWORK,
    LIBRARY,
    USER
};

static bool is_in_package(const char *file, const char *package)
{
    for (const char *at = strstr(file, package); at; at = strstr(at + 1, package))
        if ((at == file || at[-1] == '/') && at[strlen(package)] == '/')
            return true;
    return false;
}

static enum ownership ownership_of(const char *file)
{
    /* The names serve recordings whose paths were cut down to the package. */
    static const char *const libraries[] = {
        "site-packages", "dist-packages", "transformers", "torchvision", "torch_geometric",
    };
    const char *extension = strrchr(file, '.');
    bool interactive = file[0] == '<' && strncmp(file, "<frozen", 7) != 0;

    if (!interactive && (!extension || strcmp(extension, ".py") != 0))
        return NATIVE;
    /* torch.fx and torch.compile write code of their own. */
    if (is_in_package(file, "torch") || strstr(file, "<eval_with_key>") ||
        strstr(file, "/torchinductor_"))
        return FRAMEWORK;
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (is_in_package(file, libraries[i]))
            return LIBRARY;
    return strstr(file, "/lib/python") ? LIBRARY : USER;
}

/* The backward pass has C++ frames alone. Its node, such as AddmmBackward0, says most. */
static struct site_text describe_unwound(const struct sites *sites, struct stack stack)
{
    struct site_text out = {"(no Python stack)"};

    for (size_t i = 0; i < stack.depth; i++) {
        struct text rest =
            text_of(sites_string(sites, sites_frame(sites, stack.frames[i])->function));
        const char *end = strstr(rest.start, "::apply(");

        if (end && text_take_prefix(&rest, "torch::autograd::")) {
            text_take_prefix(&rest, "generated::");
            rest.length = end > rest.start ? (size_t)(end - rest.start) : 0;
            snprintf(out.text, sizeof out.text, "%.*s (backward pass)", TEXT_SHOWN(rest));
            text_make_printable(out.text);
            break;
        }
    }
    return out;
}

struct site_text sites_describe(const struct sites *sites, uint32_t site)
{
    enum {
        FILE_SHOWN = 100
    };
    struct site_text out = {"(no stack)"};
    struct stack stack = sites_stack(sites, site);
    const struct frame *best = NULL;
    enum ownership best_ownership = NATIVE;

    for (size_t i = 0; i < stack.depth && best_ownership != USER; i++) {
        const struct frame *frame = sites_frame(sites, stack.frames[i]);
        enum ownership ownership = ownership_of(sites_string(sites, frame->file));

        if (!best || ownership > best_ownership) {
            best = frame;
            best_ownership = ownership;
        }
    }
    if (!best)
        return out;
    if (best_ownership == NATIVE && strstr(sites_string(sites, best->function), "torch::unwind"))
        return describe_unwound(sites, stack);

    const char *file = sites_string(sites, best->file);
    size_t length = strlen(file);
    snprintf(out.text, sizeof out.text, "%s:%u (%.80s)",
             file + length - size_min(length, FILE_SHOWN), best->line,
             sites_string(sites, best->function));
    text_make_printable(out.text);
    return out;
}

void sites_free(struct sites *sites)
{
    interner_free(&sites->strings);
    interner_free(&sites->frames);
    interner_free(&sites->stacks);
}
