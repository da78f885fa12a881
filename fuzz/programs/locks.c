/*
 * The C library's locks, for `fuzz --threads`. Being in the program, they also serve every library
 * that it loads. Each is a switch point. A thread that cannot have its lock passes the turn on, and
 * tries again once that is unlocked. The real calls are still made, for ThreadSanitizer to see.
 */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <threads.h>
#include <unistd.h>

#include "fuzz/harness/threads/crew.h"

#if !__GLIBC_PREREQ(2, 30)
int pthread_mutex_clocklock(pthread_mutex_t *, clockid_t, const struct timespec *);
int pthread_rwlock_clockrdlock(pthread_rwlock_t *, clockid_t, const struct timespec *);
int pthread_rwlock_clockwrlock(pthread_rwlock_t *, clockid_t, const struct timespec *);
int pthread_cond_clockwait(pthread_cond_t *, pthread_mutex_t *, clockid_t, const struct timespec *);
#endif

typedef void function(void);

/* The sanitizer's version, if that is named and exists. */
static function *find_real(function *_Atomic *known, const char *intercepted, const char *name)
{
    function *found = *known;

    if (!found && intercepted)
        *(void **)&found = dlsym(RTLD_DEFAULT, intercepted);
    if (!found)
        *(void **)&found = dlsym(RTLD_NEXT, name);
    *known = found;
    return found;
}

#define REAL(name)                                                             \
    __extension__({                                                            \
        static function *_Atomic known;                                        \
        (__typeof__(&(name)))find_real(&known, "__interceptor_" #name, #name); \
    })

/* Only a crew's threads, and those only in the policy's code, get past it. */
#define UNLESS_OURS(name, ...)              \
    do {                                    \
        crew_note_locking();                \
        if (!crew_is_in_policy())           \
            return REAL(name)(__VA_ARGS__); \
    } while (0)

struct lock_kind {
    const char *name;
    int (*try)(void *lock);
};

static int try_mutex(void *lock)
{
    return REAL(pthread_mutex_trylock)(lock);
}

static int try_reading(void *lock)
{
    return REAL(pthread_rwlock_tryrdlock)(lock);
}

static int try_writing(void *lock)
{
    return REAL(pthread_rwlock_trywrlock)(lock);
}

static int try_spinning(void *lock)
{
    return REAL(pthread_spin_trylock)(lock);
}

static const struct lock_kind a_mutex = {"a mutex", try_mutex},
                              a_read_lock = {"a read lock", try_reading},
                              a_write_lock = {"a write lock", try_writing},
                              a_spin_lock = {"a spin lock", try_spinning};

enum patience {
    NONE,
    LIMITED,
    ENDLESS
};

static int take(const struct lock_kind *kind, void *lock, enum patience patience)
{
    int result;

    crew_switch_point("before a lock");
    while ((result = kind->try(lock)) == EBUSY && patience != NONE)
        if (!crew_wait(lock, kind->name, patience == LIMITED))
            return ETIMEDOUT;
    return result;
}

static int after_unlock(const void *lock, int result)
{
    crew_wake(lock, true);
    crew_switch_point("after an unlock");
    return result;
}

static int await_signal(pthread_cond_t *condition, pthread_mutex_t *mutex, enum patience patience)
{
    crew_switch_point("before a wait");

    int result = REAL(pthread_mutex_unlock)(mutex);
    if (result != 0)
        return result;
    crew_wake(mutex, true);

    bool woken = crew_wait(condition, "a condition variable", patience == LIMITED);
    result = take(&a_mutex, mutex, ENDLESS);
    return result || woken ? result : ETIMEDOUT;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved. */
#define LOCK(name, type, kind, patience)              \
    ALLOCSIM_EXPORT int name(type lock)               \
    {                                                 \
        UNLESS_OURS(name, lock);                      \
        return take(&(kind), (void *)lock, patience); \
    }

/* The name of a call that ends in "timed..." and that of its twin, which also takes a clock. */
#define TIMED_LOCKS(timed, clocked, type, kind)                                           \
    ALLOCSIM_EXPORT int timed(type lock, const struct timespec *until)                    \
    {                                                                                     \
        UNLESS_OURS(timed, lock, until);                                                  \
        return take(&(kind), lock, LIMITED);                                              \
    }                                                                                     \
    ALLOCSIM_EXPORT int clocked(type lock, clockid_t clock, const struct timespec *until) \
    {                                                                                     \
        UNLESS_OURS(clocked, lock, clock, until);                                         \
        return take(&(kind), lock, LIMITED);                                              \
    }

#define UNLOCK(name, type)                                         \
    ALLOCSIM_EXPORT int name(type lock)                            \
    {                                                              \
        UNLESS_OURS(name, lock);                                   \
        return after_unlock((const void *)lock, REAL(name)(lock)); \
    }

/* clang-format off */
LOCK(pthread_mutex_lock, pthread_mutex_t *, a_mutex, ENDLESS)
LOCK(pthread_mutex_trylock, pthread_mutex_t *, a_mutex, NONE)
TIMED_LOCKS(pthread_mutex_timedlock, pthread_mutex_clocklock, pthread_mutex_t *, a_mutex)
UNLOCK(pthread_mutex_unlock, pthread_mutex_t *)

LOCK(pthread_rwlock_rdlock, pthread_rwlock_t *, a_read_lock, ENDLESS)
LOCK(pthread_rwlock_tryrdlock, pthread_rwlock_t *, a_read_lock, NONE)
TIMED_LOCKS(pthread_rwlock_timedrdlock, pthread_rwlock_clockrdlock, pthread_rwlock_t *, a_read_lock)
LOCK(pthread_rwlock_wrlock, pthread_rwlock_t *, a_write_lock, ENDLESS)
LOCK(pthread_rwlock_trywrlock, pthread_rwlock_t *, a_write_lock, NONE)
TIMED_LOCKS(pthread_rwlock_timedwrlock, pthread_rwlock_clockwrlock, pthread_rwlock_t *, a_write_lock)
UNLOCK(pthread_rwlock_unlock, pthread_rwlock_t *)

LOCK(pthread_spin_lock, pthread_spinlock_t *, a_spin_lock, ENDLESS)
LOCK(pthread_spin_trylock, pthread_spinlock_t *, a_spin_lock, NONE)
UNLOCK(pthread_spin_unlock, pthread_spinlock_t *)
/* clang-format on */

ALLOCSIM_EXPORT int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    UNLESS_OURS(pthread_cond_wait, condition, mutex);
    return await_signal(condition, mutex, ENDLESS);
}

ALLOCSIM_EXPORT int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                           const struct timespec *until)
{
    UNLESS_OURS(pthread_cond_timedwait, condition, mutex, until);
    return await_signal(condition, mutex, LIMITED);
}

ALLOCSIM_EXPORT int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                           clockid_t clock, const struct timespec *until)
{
    UNLESS_OURS(pthread_cond_clockwait, condition, mutex, clock, until);
    return await_signal(condition, mutex, LIMITED);
}

ALLOCSIM_EXPORT int pthread_cond_signal(pthread_cond_t *condition)
{
    crew_wake(condition, false);
    return REAL(pthread_cond_signal)(condition);
}

ALLOCSIM_EXPORT int pthread_cond_broadcast(pthread_cond_t *condition)
{
    crew_wake(condition, true);
    return REAL(pthread_cond_broadcast)(condition);
}

ALLOCSIM_EXPORT int sched_yield(void)
{
    if (!crew_is_in_policy())
        return REAL(sched_yield)();
    crew_yield();
    return 0;
}

ALLOCSIM_EXPORT int nanosleep(const struct timespec *length, struct timespec *left)
{
    return crew_is_in_policy() ? sched_yield() : REAL(nanosleep)(length, left);
}

ALLOCSIM_EXPORT int usleep(useconds_t length)
{
    return crew_is_in_policy() ? sched_yield() : REAL(usleep)(length);
}

/*
 * The sanitizer's versions of these tell libFuzzer of the needle, which then writes a table that
 * every thread shares. That would be reported as a race.
 */

#define UNWATCHED(name)                                      \
    __extension__({                                          \
        static function *_Atomic known;                      \
        (__typeof__(&(name)))find_real(&known, NULL, #name); \
    })

ALLOCSIM_EXPORT char *(strstr)(const char *text, const char *needle)
{
    return UNWATCHED(strstr)(text, needle);
}

ALLOCSIM_EXPORT char *strcasestr(const char *text, const char *needle)
{
    return UNWATCHED(strcasestr)(text, needle);
}

ALLOCSIM_EXPORT void *memmem(const void *bytes, size_t size, const void *needle, size_t length)
{
    return UNWATCHED(memmem)(bytes, size, needle, length);
}

/* C11's are the same objects, but glibc reaches them by private names that no sanitizer sees. */

static int as_c11(int result)
{
    switch (result) {
    case 0:
        return thrd_success;
    case EBUSY:
        return thrd_busy;
    case ETIMEDOUT:
        return thrd_timedout;
    default:
        return thrd_error;
    }
}

ALLOCSIM_EXPORT void call_once(once_flag *flag, function *initialise)
{
    pthread_once((pthread_once_t *)flag, initialise);
}

ALLOCSIM_EXPORT int mtx_timedlock(mtx_t *mutex, const struct timespec *until)
{
    return as_c11(pthread_mutex_timedlock((pthread_mutex_t *)mutex, until));
}

ALLOCSIM_EXPORT int mtx_lock(mtx_t *mutex)
{
    return as_c11(pthread_mutex_lock((pthread_mutex_t *)mutex));
}

ALLOCSIM_EXPORT int mtx_trylock(mtx_t *mutex)
{
    return as_c11(pthread_mutex_trylock((pthread_mutex_t *)mutex));
}

ALLOCSIM_EXPORT int mtx_unlock(mtx_t *mutex)
{
    return as_c11(pthread_mutex_unlock((pthread_mutex_t *)mutex));
}

ALLOCSIM_EXPORT int cnd_wait(cnd_t *condition, mtx_t *mutex)
{
    return as_c11(pthread_cond_wait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex));
}

ALLOCSIM_EXPORT int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *until)
{
    return as_c11(
        pthread_cond_timedwait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex, until));
}

ALLOCSIM_EXPORT int cnd_signal(cnd_t *condition)
{
    return as_c11(pthread_cond_signal((pthread_cond_t *)condition));
}

ALLOCSIM_EXPORT int cnd_broadcast(cnd_t *condition)
{
    return as_c11(pthread_cond_broadcast((pthread_cond_t *)condition));
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
