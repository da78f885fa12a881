#include "cli/budget_text.h"

#include "base/size.h"

const char *budget_describe(const struct trace *trace, const struct budget *budget,
                            struct allocsim_error *text)
{
    const struct recorded_oom *oom = budget->oom;

    error_set(text, "The job ran out of memory asking for %s, with %s reserved",
              size_format(trace->requests.items[oom->request].size).text,
              size_format(budget->reserved).text);
    if (oom->device_free != DEVICE_FREE_UNKNOWN)
        error_append(text, " and %s free on the device", size_format(oom->device_free).text);
    if (budget->kind == BUDGET_CAPACITY)
        error_append(text,
                     ". So the allocator could have %s; the context, NCCL and other processes "
                     "held the rest, and are not in a snapshot.",
                     size_format(budget->low).text);
    else
        error_append(text, ". %s The snapshot shows only that the limit lies between %s and %s.",
                     oom->device_free == DEVICE_FREE_UNKNOWN
                         ? "That is taken for a per-process limit."
                         : "The device had room, so a per-process limit was the cause.",
                     size_format(budget->low).text, size_format(budget->high).text);
    return text->message;
}
