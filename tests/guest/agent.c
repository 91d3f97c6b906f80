/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Run shell commands for the host, side by side, and send it their output and
 * the kernel's log as they come.  This is process 1, so no command can kill it.
 *
 * A request is the line "ID SECONDS COMMAND_BYTES INPUT_BYTES", the command,
 * and its standard input.  A frame is the line "KIND ID LENGTH" and a payload:
 *
 *   boot   records of /dev/kmsg from before the agent started
 *   hello  nothing; requests may come
 *   log    later records
 *   lost   nothing; records were overwritten before they could be read
 *   out    a job's standard output and standard error
 *   late   the stacks of waiting tasks, when a job's seconds have passed
 *   exit   a job's status, after all that it printed or had the kernel log
 *
 * Given a file of requests, it runs them one after another, and then reboots.
 */

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/reboot.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "guest.h"

#define PORTS "/dev/vport"
#define PORT_DRIVER "/sys/bus/virtio/drivers/virtio_console"

enum {
    STATUS_LATE = 124,
    STATUS_BROKEN = 125,    /* the host finds it in the kernel's panic */
    HEADER_MAX = 64,
    RECORD_MAX = 8192,
    /* A port takes this much in one piece, so no reset can halve a frame. */
    PAYLOAD_MAX = 32768 - HEADER_MAX,
    /* A flood in the log must not keep the agent from its deadlines. */
    LOG_FRAMES_MAX = 256,
    JOBS_MAX = 256,
    KERNEL_THREAD = 0x200000,
    PAUSE_MICROSECONDS = 10000,
    PAUSES_MAX = 100,       /* for the host to say that it is there */
};

typedef struct Job {
    unsigned id;
    pid_t leader;       /* 0 once it has ended */
    int output;         /* stays open for the daemons that it left; else 0 */
    double deadline;
} Job;

static Job jobs[JOBS_MAX];
static const char *port_path;
static int port, requests, kernel_log;

static int open_or_exit(const char *path, int flags)
{
    int file = open(path, flags | O_CLOEXEC);

    if (file < 0) {
        err(STATUS_BROKEN, "%s", path);
    }
    return file;
}

static void tell_port_driver(const char *file)
{
    const char *device = port_path + strlen(PORTS);     /* as in vport2p1 */
    int request = open_or_exit(file, O_WRONLY);

    dprintf(request, "virtio%.*s", (int)strcspn(device, "p"), device);
    close(request);
}

/* Linux 7.3 never hears that the host is there after a resume; a probe does. */
static void reconnect(void)
{
    int file;

    tell_port_driver(PORT_DRIVER "/unbind");
    tell_port_driver(PORT_DRIVER "/bind");
    for (int pauses = 0; pauses < 100 * PAUSES_MAX; pauses++) {
        usleep(PAUSE_MICROSECONDS);
        file = open(port_path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
        if (file >= 0) {
            dup3(file, port, O_CLOEXEC);
            close(file);
            return;
        }
    }
    err(STATUS_BROKEN, "%s", port_path);
}

static void await_port(short event)
{
    struct pollfd watched = { port, event };

    for (int pauses = 1; poll(&watched, 1, -1) < 0 ||
                         watched.revents & POLLHUP; pauses++) {
        usleep(PAUSE_MICROSECONDS);
        if (pauses % PAUSES_MAX == 0) {
            reconnect();
        }
    }
}

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void send_frame(const char *kind, unsigned id, const char *payload,
                       size_t length)
{
    static char frame[HEADER_MAX + PAYLOAD_MAX];
    size_t header = snprintf(frame, HEADER_MAX, "%s %u %zu\n", kind, id,
                             length);

    memcpy(frame + header, payload, length);
    while (write(port, frame, header + length) <= 0) {
        await_port(POLLOUT);
    }
}

static void send_log(const char *kind)
{
    static char records[PAYLOAD_MAX];
    ssize_t got = 1;

    for (int frames = 0; got > 0 && frames < LOG_FRAMES_MAX; frames++) {
        size_t length = 0;

        while (got > 0 && length + RECORD_MAX <= sizeof(records)) {
            got = read(kernel_log, records + length, RECORD_MAX);
            if (got > 0) {
                length += got;
            } else if (errno == EPIPE) {
                send_frame("lost", 0, "", 0);
                got = 1;
            }
        }
        if (length) {
            send_frame(kind, 0, records, length);
        }
    }
}

/* Return the number of bytes, which is 0 when no process has the pipe. */
static ssize_t send_output(Job *job)
{
    static char text[PAYLOAD_MAX];
    ssize_t length = read(job->output, text, sizeof(text));

    if (length <= 0) {
        close(job->output);
        job->output = 0;
        return 0;
    }
    if (job->leader) {
        send_frame("out", job->id, text, length);
    }
    return length;
}

static void finish(Job *job, int status)
{
    char text[HEADER_MAX];
    int unread = 0;

    if (job->output) {
        ioctl(job->output, FIONREAD, &unread);
    }
    while (unread > 0 && job->output) {
        unread -= (int)send_output(job);
    }
    send_log("log");
    send_frame("exit", job->id, text,
               snprintf(text, sizeof(text), "%d", status));
    job->leader = 0;
}

static void read_text(const char *task, const char *name, char *text,
                      size_t size)
{
    char path[HEADER_MAX];
    ssize_t length;
    int file;

    snprintf(path, sizeof(path), "%s/%s", task, name);
    file = open(path, O_RDONLY | O_CLOEXEC);
    length = file < 0 ? 0 : read(file, text, size - 1);
    text[length < 0 ? 0 : length] = '\0';
    if (file >= 0) {
        close(file);
    }
}

/* Those that cannot be interrupted, or else the others of user space */
static void print_stacks(FILE *report, bool blocked)
{
    glob_t tasks;

    glob("/proc/[0-9]*/task/[0-9]*", 0, NULL, &tasks);
    for (size_t i = 0; i < tasks.gl_pathc; i++) {
        char stat[512], stack[4096], state, *name_end;
        unsigned flags;

        read_text(tasks.gl_pathv[i], "stat", stat, sizeof(stat));
        name_end = strrchr(stat, ')');
        if (!name_end || !strncmp(stat, "1 ", 2) ||
            sscanf(name_end, ") %c %*d %*d %*d %*d %*d %u",
                   &state, &flags) != 2) {
            continue;
        }
        if (blocked ? state == 'D' : state != 'D' && !(flags & KERNEL_THREAD)) {
            read_text(tasks.gl_pathv[i], "stack", stack, sizeof(stack));
            fprintf(report, "task %.*s:\n%s", (int)(name_end + 3 - stat), stat,
                    stack);
        }
    }
    globfree(&tasks);
}

/* The job may be stuck in the kernel, so its end is not waited for. */
static void give_up(Job *job)
{
    static char stacks[PAYLOAD_MAX];
    FILE *report = fmemopen(stacks, sizeof(stacks) - 1, "w");

    if (!report) {
        err(STATUS_BROKEN, "fmemopen");
    }
    stacks[0] = '\0';
    print_stacks(report, true);
    print_stacks(report, false);
    fclose(report);
    kill(-job->leader, SIGKILL);
    send_frame("late", job->id, stacks, strlen(stacks));
    finish(job, STATUS_LATE);
}

static void receive(char *data, size_t length)
{
    while (length) {
        ssize_t got = read(requests, data, length);

        if (got <= 0 && requests != port) {
            reboot(RB_AUTOBOOT);
        }
        if (got <= 0) {
            await_port(POLLIN);
            continue;
        }
        data += got;
        length -= got;
    }
}

static int receive_input(size_t length)
{
    static char piece[PAYLOAD_MAX];
    int input = memfd_create("input", MFD_CLOEXEC);

    for (size_t size; length; length -= size) {
        size = length < sizeof(piece) ? length : sizeof(piece);
        receive(piece, size);
        if (write(input, piece, size) != size) {
            err(STATUS_BROKEN, "cannot keep a command's input");
        }
    }
    lseek(input, 0, SEEK_SET);
    return input;
}

static _Noreturn void execute(const char *command, int input, int output)
{
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    dup2(input, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    execl("/bin/sh", "sh", "-e", "-c", command, NULL);
    err(127, "/bin/sh");
}

static void start_job(void)
{
    size_t length = 0, command_bytes, input_bytes;
    char header[HEADER_MAX] = "", *command;
    int input, ends[2];
    unsigned seconds;
    Job *job = jobs;

    do {
        receive(&header[length], 1);
    } while (header[length] != '\n' && ++length < sizeof(header) - 1);
    while (job->leader || job->output) {
        if (++job == jobs + JOBS_MAX) {
            errx(STATUS_BROKEN, "too many jobs");
        }
    }
    if (sscanf(header, "%u %u %zu %zu", &job->id, &seconds, &command_bytes,
               &input_bytes) != 4) {
        errx(STATUS_BROKEN, "'%s' is no request", header);
    }
    command = calloc(command_bytes + 1, 1);
    if (!command || pipe2(ends, O_CLOEXEC)) {
        err(STATUS_BROKEN, "cannot prepare a command");
    }
    receive(command, command_bytes);
    input = receive_input(input_bytes);

    job->output = ends[0];
    job->deadline = now() + seconds;
    job->leader = fork();
    if (job->leader < 0) {
        err(STATUS_BROKEN, "fork");
    }
    if (!job->leader) {
        execute(command, input, ends[1]);
    }
    close(input);
    close(ends[1]);
    free(command);
    if (!seconds) {
        give_up(job);
    }
}

static void reap(void)
{
    int status;

    for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
        for (Job *job = jobs; job < jobs + JOBS_MAX; job++) {
            if (job->leader == child) {
                finish(job, WIFEXITED(status) ? WEXITSTATUS(status)
                                              : 128 + WTERMSIG(status));
            }
        }
    }
}

static Job *most_urgent(void)
{
    Job *first = NULL;

    for (Job *job = jobs; job < jobs + JOBS_MAX; job++) {
        if (job->leader && (!first || job->deadline < first->deadline)) {
            first = job;
        }
    }
    return first;
}

static void serve(void)
{
    Job *urgent = most_urgent(), *owners[2 + JOBS_MAX];
    struct pollfd watched[2 + JOBS_MAX] = {
        { urgent && requests != port ? -1 : requests, POLLIN },
        { kernel_log, POLLIN },
    };
    struct timespec wait = { 0 };
    nfds_t count = 2;
    sigset_t none;

    if (urgent && urgent->deadline <= now()) {
        give_up(urgent);
        return;
    }
    if (urgent) {
        wait.tv_sec = (time_t)(urgent->deadline - now()) + 1;
    }
    for (Job *job = jobs; job < jobs + JOBS_MAX; job++) {
        if (job->output) {
            owners[count] = job;
            watched[count++] = (struct pollfd) { job->output, POLLIN };
        }
    }
    sigemptyset(&none);
    ppoll(watched, count, urgent ? &wait : NULL, &none);

    if (watched[1].revents) {
        send_log("log");
    }
    for (nfds_t i = 2; i < count; i++) {
        if (watched[i].revents) {
            send_output(owners[i]);
        }
    }
    reap();
    if (watched[0].revents & POLLHUP) {
        await_port(POLLOUT);
    } else if (watched[0].revents) {
        start_job();
    }
}

static void wake(int number)
{
}

int main(int argc, char **argv)
{
    sigset_t child;

    if (argc < 2) {
        errx(2, "usage: agent PORT [REQUESTS]");
    }
    port_path = argv[1];
    port = open_or_exit(port_path, O_RDWR | O_NONBLOCK);
    requests = argc > 2 ? open_or_exit(argv[2], O_RDONLY) : port;
    kernel_log = open_or_exit("/dev/kmsg", O_RDONLY | O_NONBLOCK);

    /* A job's last words must get out before it can crash the kernel. */
    sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK,
                       &(struct sched_param) { .sched_priority = 1 });
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child, NULL);
    sigaction(SIGCHLD, &(struct sigaction) { .sa_handler = wake }, NULL);

    send_log("boot");
    /* A port drops what arrives before it is open, so the host awaits this. */
    send_frame("hello", 0, "", 0);
    for (;;) {
        serve();
    }
}
