// launcher HOW [VARIABLES]
//
// Empties its environment but for KEPT and that many other variables, and starts itself again by
// the function named. The child marks "child", and exits with 7 if it has KEPT. After "syscall",
// which no library sees, it also stays for three seconds.

#define _GNU_SOURCE
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "../markers/roctx.h"
#include "life.h"

#define IS(name) !strcmp(argv[1], name)

static int status_of(pid_t child) {
    int status;
    assert(waitpid(child, &status, 0) == child);
    return WEXITSTATUS(status);
}

int main(int argc, char** argv) {
    if (IS("child")) {
        roctxMarkA("child");
        if (!strcmp(argv[2], "syscall")) sleep(3);
        return strcmp(getenv("KEPT"), "it's") ? 1 : 7;
    }
    clearenv();
    for (int i = 0; argc > 2 && i < atoi(argv[2]); i++) {
        char name[32];
        sprintf(name, "V%d", i), setenv(name, "", 1);
    }
    setenv("KEPT", "it's", 1);

    char *self = argv[0], *again[] = {self, "child", argv[1], NULL}, command[4096];
    snprintf(command, sizeof command, "LD_PRELOAD=libm.so.6 '%s' child \"$0\"", self);
    pid_t child;
    if (IS("execve")) execve(self, again, environ);
    if (IS("execv")) execv(self, again);
    if (IS("execvp")) execvp(self, again);
    if (IS("execvpe")) execvpe(self, again, environ);
    if (IS("execl")) execl(self, self, "child", "", NULL);
    if (IS("execlp")) execlp(self, self, "child", "", NULL);
    if (IS("execle")) execle(self, self, "child", "", NULL, environ);
    if (IS("fexecve")) fexecve(open(self, O_RDONLY), again, environ);
    if (IS("execveat")) execveat(AT_FDCWD, self, again, environ, 0);
    if (IS("syscall")) syscall(SYS_execve, self, again, environ);
    if (IS("posix_spawn") && !posix_spawn(&child, self, NULL, NULL, again, environ)) return status_of(child);
    if (IS("posix_spawnp") && !posix_spawnp(&child, self, NULL, NULL, again, environ)) return status_of(child);
    if (IS("system")) return WEXITSTATUS(system(command));
    if (IS("popen")) return WEXITSTATUS(pclose(popen(command, "r")));
    if (IS("vfork")) {
        if ((child = vfork()) == 0) execv(self, again), _exit(1);
        assert(!getenv("LD_PRELOAD"));
        return status_of(child);
    }
    return 1;
}
