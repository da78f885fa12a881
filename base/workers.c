#include "base/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/size.h"

enum {
    TICK_MS = 100,
    RESULT_OFFSET = 4096
};
_Static_assert(sizeof(struct job) <= RESULT_OFFSET, "the result follows the job");

struct worker {
    pid_t pid; /* 0 while the place is vacant */
    size_t number;
    struct job *job;
    uint64_t seen_progress, seen_ns, idle_ns;
    bool hung;
    ARRAY(char) written;
};

struct crew {
    const struct workers *setup;
    size_t parallel, size, running, started;
    struct worker *workers;
    struct pollfd *lifelines; /* pipes that carry output, and close when their worker ends */
};

static bool is_worker;

static void end_group(int number)
{
    (void)number;
    kill(-getpid(), SIGKILL);
    _exit(0);
}

void worker_own_descendants(void)
{
    sigset_t orphaned;

    if (!is_worker)
        return;
    setpgid(0, 0); /* fails only for the leader of a session */

    /* A parent that is killed, as by Ctrl-C, cannot end the group, so the worker does. */
    sigemptyset(&orphaned);
    sigaddset(&orphaned, SIGRTMAX);
    if (sigaction(SIGRTMAX, &(struct sigaction){.sa_handler = end_group}, NULL) == 0 &&
        sigprocmask(SIG_UNBLOCK, &orphaned, NULL) == 0)
        prctl(PR_SET_PDEATHSIG, SIGRTMAX);
}

size_t workers_core_count(void)
{
    cpu_set_t cores;

    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
}

static allocsim_status system_failure(struct allocsim_error *error)
{
    return FAIL(error, ALLOCSIM_SYSTEM_ERROR, "cannot run a worker: %s", strerror(errno));
}

static _Noreturn void be_worker(const struct workers *setup, struct job *job, pid_t parent,
                                int lifeline)
{
    FILE *output = job->output = fdopen(lifeline, "w");

    is_worker = true;
    if (dup2(STDERR_FILENO, STDOUT_FILENO) >= 0)
        setvbuf(stdout, NULL, _IONBF, 0);
    if (output && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent) {
        job->status = setup->work(setup->context, job);
        if (fflush(output) != 0 && job->status == ALLOCSIM_OK)
            job->status = system_failure(&job->error);
        job->finished = true;
    }
    _exit(0);
}

static allocsim_status fork_worker(struct crew *crew, size_t place, struct job *job,
                                   struct allocsim_error *error)
{
    pid_t parent = getpid();
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return system_failure(error);
    fflush(NULL); /* or a plug-in that calls exit would write the buffers a second time */

    pid_t pid = fork();
    if (pid == 0)
        be_worker(crew->setup, job, parent, ends[1]);

    allocsim_status status = pid < 0 ? system_failure(error) : ALLOCSIM_OK;
    close(ends[1]);
    if (status != ALLOCSIM_OK) {
        close(ends[0]);
        return status;
    }
    crew->lifelines[place] = (struct pollfd){.fd = ends[0], .events = POLLIN};
    crew->workers[place] =
        (struct worker){.pid = pid, .number = crew->started++, .job = job, .seen_ns = clock_ns()};
    crew->running++;
    return ALLOCSIM_OK;
}

static allocsim_status start_job(struct crew *crew, size_t place, struct allocsim_error *error)
{
    size_t size = RESULT_OFFSET + crew->setup->result_size;
    struct job *job = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (job == MAP_FAILED)
        return system_failure(error);
    job->number = crew->started;
    job->result = (char *)job + RESULT_OFFSET;

    allocsim_status status = fork_worker(crew, place, job, error);
    if (status != ALLOCSIM_OK)
        munmap(job, size);
    return status;
}

static void explain_end(const struct crew *crew, const struct worker *worker, int how)
{
    struct job *job = worker->job;

    /* A worker gone wild may have written anywhere. */
    job->number = worker->number;
    job->result = (char *)job + RESULT_OFFSET;
    job->written = (struct text){worker->written.items, worker->written.count};
    job->error.message[sizeof job->error.message - 1] = '\0';
    if (job->finished)
        return;
    job->status = ALLOCSIM_BROKEN_RULE;
    if (worker->hung)
        rule_report(&job->broken_rule, &job->error, RULE_HANG, "no progress for %.3g seconds",
                    (double)crew->setup->patience_ns / (double)NS_PER_SECOND);
    else if (WIFSIGNALED(how))
        rule_report(&job->broken_rule, &job->error, RULE_CRASH, "%s", strsignal(WTERMSIG(how)));
    else
        rule_report(&job->broken_rule, &job->error, RULE_CRASH, "the process exited with status %d",
                    WEXITSTATUS(how));
}

/* Ends the worker, if need be, and vacates its place. The caller releases the job. */
static struct job *reap(struct crew *crew, size_t place)
{
    struct worker *worker = &crew->workers[place];
    int how = 0;

    /* This leaves the status of one that is ending alone. Until it is reaped, its ID is its own. */
    kill(worker->pid, SIGKILL);
    kill(-worker->pid, SIGKILL);
    while (waitpid(worker->pid, &how, 0) < 0 && errno == EINTR)
        continue;
    explain_end(crew, worker, how);
    close(crew->lifelines[place].fd);
    crew->lifelines[place].fd = -1;
    worker->pid = 0;
    crew->running--;
    return worker->job;
}

static void release_job(const struct crew *crew, struct job *job)
{
    free((char *)job->written.start);
    munmap(job, RESULT_OFFSET + crew->setup->result_size);
}

static bool may_start(const struct crew *crew)
{
    size_t sharers = crew->setup->sharers ? *crew->setup->sharers : 1;

    return crew->started < crew->setup->job_count && crew->running * sharers < crew->parallel;
}

static allocsim_status job_outcome(const struct job *job, struct allocsim_error *error)
{
    if (job->status != ALLOCSIM_OK)
        *error = job->error;
    return job->status;
}

/* The next job starts first, so that no core idles while `done` waits for a disk. */
static allocsim_status hand_in(struct crew *crew, size_t place, struct allocsim_error *error)
{
    struct job *job = reap(crew, place);
    allocsim_status started =
        crew->parallel > 1 && may_start(crew) ? start_job(crew, place, error) : ALLOCSIM_OK;
    allocsim_status status = crew->setup->done ? crew->setup->done(crew->setup->context, job, error)
                                               : job_outcome(job, error);

    release_job(crew, job);
    return status == ALLOCSIM_OK ? started : status;
}

static allocsim_status listen_to(struct crew *crew, size_t place, struct allocsim_error *error)
{
    struct worker *worker = &crew->workers[place];
    char bytes[16 * KIB];
    ssize_t got = TEMP_FAILURE_RETRY(read(crew->lifelines[place].fd, bytes, sizeof bytes));

    if (got <= 0)
        return got == 0 ? hand_in(crew, place, error) : system_failure(error);
    TRY(ARRAY_RESERVE(&worker->written, (size_t)got));
    memcpy(worker->written.items + worker->written.count, bytes, (size_t)got);
    worker->written.count += (size_t)got;
    return ALLOCSIM_OK;
}

/* Time in which this process did not get to look counts little: all may have been suspended. */
static void watch(const struct crew *crew, struct worker *worker)
{
    const uint64_t longest_tick_ns = 2 * (uint64_t)TICK_MS * 1000 * 1000;
    uint64_t progress = worker->job->progress, now = clock_ns();

    worker->idle_ns += size_min(now - worker->seen_ns, longest_tick_ns);
    worker->seen_ns = now;
    if (progress != worker->seen_progress || progress == JOB_TAKES_ITS_TIME) {
        worker->seen_progress = progress;
        worker->idle_ns = 0;
    } else if (crew->setup->patience_ns && worker->idle_ns > crew->setup->patience_ns) {
        worker->hung = true;
        kill(worker->pid, SIGKILL);
    }
}

/* A process that the worker started may hold its lifeline open. */
static bool has_ended_unheard(const struct crew *crew, size_t place)
{
    struct pollfd lifeline = crew->lifelines[place];
    siginfo_t end = {0};

    return waitid(P_PID, (id_t)crew->workers[place].pid, &end, WEXITED | WNOHANG | WNOWAIT) == 0 &&
           end.si_pid && poll(&lifeline, 1, 0) == 0;
}

static allocsim_status await_news(struct crew *crew, struct allocsim_error *error)
{
    const struct worker *oldest = NULL;
    int ready = poll(crew->lifelines, crew->size, TICK_MS);

    if (ready < 0 && errno != EINTR)
        return system_failure(error);
    for (size_t place = 0; place < crew->size; place++) {
        struct worker *worker = &crew->workers[place];

        if (!worker->pid)
            continue;
        if (ready > 0 && crew->lifelines[place].revents) {
            TRY(listen_to(crew, place, error));
            continue;
        }
        if (has_ended_unheard(crew, place)) {
            TRY(hand_in(crew, place, error));
            continue;
        }
        watch(crew, worker);
        if (!oldest || worker->number < oldest->number)
            oldest = worker;
    }
    return oldest && crew->setup->tick ? crew->setup->tick(crew->setup->context, oldest->job, error)
                                       : ALLOCSIM_OK;
}

static allocsim_status run_jobs(struct crew *crew, struct allocsim_error *error)
{
    for (size_t place = 0; place < crew->size; place++)
        crew->lifelines[place].fd = -1;
    while (crew->running || crew->started < crew->setup->job_count) {
        for (size_t place = 0; place < crew->size; place++)
            if (!crew->workers[place].pid && may_start(crew))
                TRY(start_job(crew, place, error));
        TRY(await_news(crew, error));
    }
    return ALLOCSIM_OK;
}

allocsim_status workers_run(const struct workers *workers, struct allocsim_error *error)
{
    size_t parallel = workers->parallel ? workers->parallel : workers_core_count();
    struct crew crew = {.setup = workers,
                        .parallel = parallel,
                        .size = size_max(1, size_min(parallel, workers->job_count))};

    crew.workers = calloc(crew.size, sizeof *crew.workers);
    crew.lifelines = calloc(crew.size, sizeof *crew.lifelines);

    allocsim_status status =
        crew.workers && crew.lifelines ? run_jobs(&crew, error) : ALLOCSIM_NO_HOST_MEMORY;
    for (size_t place = 0; crew.running && place < crew.size; place++) {
        if (crew.workers[place].pid)
            release_job(&crew, reap(&crew, place));
    }
    free(crew.workers);
    free(crew.lifelines);
    return status;
}
