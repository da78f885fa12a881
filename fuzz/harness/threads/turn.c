#include "fuzz/harness/threads/turn.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/races.h"

enum {
    IN_HARNESS,
    TAKEN,
    FIRST_STAY
};

enum {
    BRIEF_NS = 1000 * 1000,
    SPINNING_NS = 4 * 1000 * 1000
};

static _Atomic uint64_t reports;
static atomic_bool is_reporting;

void turn_begin_report(void)
{
    is_reporting = true;
}

void turn_end_report(void)
{
    reports++;
    is_reporting = false;
}

/* ThreadSanitizer holds its list of threads while it reports, and needs that to name one. */
uint64_t turn_await_reports(void)
{
    while (is_reporting)
        usleep(BRIEF_NS / 1000);
    if (__tsan_acquire)
        pthread_setname_np(pthread_self(), "allocsim");
    return reports;
}

void turn_claim(struct turn *turn)
{
    turn->thread = (pid_t)syscall(SYS_gettid);
    if (pthread_getcpuclockid(pthread_self(), &turn->cpu_clock) != 0)
        turn->cpu_clock = CLOCK_PROCESS_CPUTIME_ID;
}

void turn_give(struct turn *turn)
{
    uint64_t taken = TAKEN;

    /* If it is still where the turn was taken from it, it need never know. */
    if (atomic_compare_exchange_strong(&turn->stay, &taken, FIRST_STAY + turn->stays))
        return;
    turn->is_given = true;
    syscall(SYS_futex, &turn->is_given, FUTEX_WAKE_PRIVATE, 1);
}

static bool await(struct turn *turn, const struct timespec *patience)
{
    if (!turn->is_given)
        syscall(SYS_futex, &turn->is_given, FUTEX_WAIT_PRIVATE, false, patience);
    return atomic_exchange(&turn->is_given, false);
}

void turn_await(struct turn *turn)
{
    while (!await(turn, NULL))
        continue;
}

bool turn_await_briefly(struct turn *turn)
{
    return await(turn, &(struct timespec){.tv_nsec = BRIEF_NS});
}

void turn_begin_stay(struct turn *turn)
{
    turn->stay = FIRST_STAY + ++turn->stays;
}

void turn_end_stay(struct turn *turn)
{
    if (atomic_exchange(&turn->stay, IN_HARNESS) == TAKEN)
        turn_await(turn);
}

/* By system calls, since ThreadSanitizer would take `open` for an access of the policy's files. */
bool thread_sleeps(pid_t thread)
{
    char path[48], status[256] = "";

    snprintf(path, sizeof path, "/proc/self/task/%d/stat", (int)thread);

    long file = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    bool was_read = file >= 0 && syscall(SYS_read, file, status, sizeof status - 1) > 0;
    const char *name_end = was_read ? strrchr(status, ')') : NULL;

    if (file >= 0)
        syscall(SYS_close, file);
    return name_end && strncmp(name_end, ") S", 3) == 0;
}

/* It goes by the thread's own time, so that a busy machine changes no schedule. */
bool turn_take_if_stuck(struct turn *turn, struct turn_watch *watch)
{
    uint64_t stay = turn->stay;

    if (stay < FIRST_STAY)
        return false;

    uint64_t cpu_ns = clock_read_ns(turn->cpu_clock);
    if (watch->turn != turn || watch->stay != stay || watch->reports != reports) {
        *watch = (struct turn_watch){turn, stay, cpu_ns, reports};
        return false;
    }
    return (cpu_ns - watch->cpu_ns >= SPINNING_NS || thread_sleeps(turn->thread)) &&
           turn_await_reports() == watch->reports &&
           atomic_compare_exchange_strong(&turn->stay, &stay, TAKEN);
}
