#include "fuzz/harness/sanitizers.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/races.h"
#include "fuzz/harness/frames.h"
#include "fuzz/harness/last_words.h"
#include "fuzz/harness/threads/turn.h"

#define STACK_OVERFLOW "AddressSanitizer: stack-overflow"

IF_LINKED size_t __sanitizer_get_current_allocated_bytes(void);
IF_LINKED int __lsan_do_recoverable_leak_check(void);
IF_LINKED void __ubsan_get_current_report_data(const char **kind, const char **message,
                                               const char **file, unsigned *line, unsigned *column,
                                               char **address);
ALLOCSIM_EXPORT void __asan_on_error(void);
ALLOCSIM_EXPORT void __ubsan_on_report(void);
ALLOCSIM_EXPORT void __sanitizer_report_error_summary(const char *summary);

static struct outcome *current;
static struct steering *current_steering;
/* A runtime makes one report at a time. */
static struct outcome report;
static bool pursues;
static uint64_t pursued_site;
/* The latest report of UBSan, and its "heap.c:12:". */
static struct allocsim_error undefined, undefined_line;
static bool cannot_go_on;

void sanitizers_report_to(struct outcome *outcome, struct steering *steering)
{
    current = outcome;
    current_steering = steering;
}

void sanitizers_pursue(const struct outcome *outcome)
{
    pursues = true;
    pursued_site = outcome->site;
}

void __asan_on_error(void)
{
    turn_begin_report();
}

/* UBSan calls this before it prints, and gives its summary afterwards. */
void __ubsan_on_report(void)
{
    const char *kind, *message, *file;
    unsigned line, column;
    char *address;

    turn_begin_report();
    __ubsan_get_current_report_data(&kind, &message, &file, &line, &column, &address);
    report.is_survivable = true;
    cannot_go_on = strcmp(kind, "unreachable-call") == 0 || strcmp(kind, "missing-return") == 0;
    /* One misplaced structure would be a finding for each type of member that it has. */
    if (strcmp(kind, "misaligned-pointer-use") == 0)
        message = "an address is not aligned for its type";
    OUTCOME_SET(&report, RULE_SANITIZER, "%s %s:%u:%u: %s", kind, file, line, column, message);
    undefined = report.error;
    error_set(&undefined_line, "%s:%u:", basename(file), line);
}

static bool passes_over_known(void)
{
    struct known_finding *known = steering_find(current_steering, &report, NULL);

    if (!known)
        return false;
    known->hits++;

    uint32_t place = (uint32_t)(known - current_steering->known);
    for (size_t i = 0; i < current->passed_count; i++)
        if (current->passed[i] == place)
            return true;
    if (current->passed_count < MOST_PASSED)
        current->passed[current->passed_count++] = place;
    return true;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool is_from_asan(const char *summary)
{
    return strstr(summary, "AddressSanitizer") != NULL;
}

/* Returns whether it is a race. */
static bool read_summary(const char *summary)
{
    const char *sanitizer = strstr(summary, "Sanitizer: ");
    const char *finding = sanitizer ? strchr(sanitizer, ':') + 2 : summary;
    struct allocsim_error words = {"data race"};
    bool is_race = starts_with(finding, words.message);

    /* Where there is no line of source, the summary goes on with an address in this program. */
    const char *address = strstr(finding, " (");
    if (!is_race || !frames_append_race(&words))
        error_set(&words, "%.*s", (int)(address ? (size_t)(address - finding) : strlen(finding)),
                  finding);
    /* ThreadSanitizer holds locks that unwinding may need. */
    if (is_from_asan(summary))
        frames_append_caller(&words);
    OUTCOME_SET(&report, RULE_SANITIZER, "%s", words.message);
    report.would_crash = starts_with(finding, "SEGV");
    /* A null pointer or a division by zero that was passed over has only taken its course. */
    if ((report.would_crash || starts_with(finding, "FPE")) && undefined_line.message[0] &&
        strstr(finding, undefined_line.message))
        report.error = undefined;
    return is_race;
}

void __sanitizer_report_error_summary(const char *summary)
{
    bool is_undefined = report.is_survivable;

    report.is_survivable = report.would_crash = false;
    turn_end_report();
    if (!current || current->rule)
        return;
    /* Which instruction runs out of stack is a matter of chance. */
    if (strstr(summary, STACK_OVERFLOW))
        summary = STACK_OVERFLOW;

    bool is_race = !is_undefined && read_summary(summary);
    uint64_t site = is_race ? frames_hash_race() : hash_bytes(0, summary, strlen(summary));
    if (is_race && pursues ? site != pursued_site
                           : (is_race || (is_undefined && !cannot_go_on)) && passes_over_known()) {
        /* What ThreadSanitizer intercepts, even malloc, may wait for a thread that awaits us. */
        syscall(SYS_write, STDERR_FILENO, PASSED_OVER "\n", strlen(PASSED_OVER "\n"));
        current_steering->passed_a_race |= is_race && !pursues;
        return;
    }
    current->rule = report.rule;
    current->error = report.error;
    current->would_crash = report.would_crash;
    current->is_survivable = is_race || is_undefined;
    current->site = site;
    /* AddressSanitizer has more to print, and then ends the process itself. */
    if (!is_from_asan(summary))
        abort();
}

static size_t heap_bytes(void)
{
    return __sanitizer_get_current_allocated_bytes ? __sanitizer_get_current_allocated_bytes() : 0;
}

allocsim_status watch_heap(allocsim_status (*work)(void *context), void *context, uint64_t allowed,
                           uint64_t *growth)
{
    enum {
        CALLS = 4 /* what is made on first use, or doubles now and then, does not grow each time */
    };
    size_t before = 0, after = 0;

    *growth = 0;
    for (int call = 0; call < CALLS; call++) {
        before = heap_bytes();
        TRY(work(context));
        after = heap_bytes();
        if (after <= before + allowed)
            return ALLOCSIM_OK;
    }
    *growth = after - before;
    return ALLOCSIM_OK;
}

void outcome_set_heap_leak(struct outcome *outcome, uint64_t growth)
{
    OUTCOME_SET(outcome, RULE_LEAK, "each run loses %" PRIu64 " bytes from malloc or new", growth);
}

bool heap_has_lost_memory(void)
{
    return !__lsan_do_recoverable_leak_check || __lsan_do_recoverable_leak_check();
}
