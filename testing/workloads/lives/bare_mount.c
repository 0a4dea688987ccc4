// bare_mount ERRNO COMMAND...
//
// Runs a command as if on a mount of Lustre or NFS that has neither locks nor extended attributes.
// Every lock fails with ERRNO.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define FAIL_IF(value, error) \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error)

int main(int argc, char** argv) {
    int error = atoi(argv[1]);
    struct sock_filter steps[] = {
        LOAD(nr),
        FAIL_IF(SYS_getxattr, ENOTSUP),
        FAIL_IF(SYS_setxattr, ENOTSUP),
        FAIL_IF(SYS_flock, error),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fcntl, 0, 7),
        LOAD(args[1]),
        FAIL_IF(F_GETLK, error),
        FAIL_IF(F_SETLK, error),
        FAIL_IF(F_SETLKW, error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    if (!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        execvp(argv[2], argv + 2);
    perror("bare_mount");
    return 1;
}
