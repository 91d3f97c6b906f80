/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Run shell commands for the host, over standard input and output.
 *
 * A request is a command that ends in a NUL byte.  A reply is the line
 * "STATUS LENGTH", then LENGTH bytes of the command's output.
 */

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest.h"

static int run(const char *command, int output)
{
    int status;
    pid_t child = fork();

    if (child == 0) {
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        dup2(output, STDOUT_FILENO);
        dup2(output, STDERR_FILENO);
        execl("/bin/sh", "sh", "-e", "-c", command, NULL);
        warn("/bin/sh");
        _exit(127);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0) {
        err(1, "cannot run a command");
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void reply(int status, int output)
{
    struct stat file;
    char *text;

    if (fstat(output, &file)) {
        err(1, "fstat");
    }
    text = malloc(file.st_size + 1);
    if (!text || pread(output, text, file.st_size, 0) != file.st_size) {
        err(1, "cannot read a command's output");
    }
    printf("%d %lld\n", status, (long long)file.st_size);
    if (fwrite(text, 1, file.st_size, stdout) != file.st_size ||
        fflush(stdout)) {
        err(1, "cannot reply");
    }
    free(text);
}

int main(void)
{
    char *command = NULL;
    size_t capacity = 0;

    /* A port drops what arrives before it is open, so the host awaits this. */
    puts("0 0");
    fflush(stdout);

    while (getdelim(&command, &capacity, '\0', stdin) > 0) {
        /* Unlike a pipe, a file may be kept open by a daemon. */
        int output = memfd_create("output", MFD_CLOEXEC);

        if (output < 0) {
            err(1, "memfd_create");
        }
        reply(run(command, output), output);
        close(output);
    }
    free(command);
    return 0;
}
