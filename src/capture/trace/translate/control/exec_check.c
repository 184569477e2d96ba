#include "capture/trace/translate/control/exec_check.h"

#include "capture/process/procfs.h"
#include "capture/process/refusal.h"
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

const char *exec_check_obstacle(uint32_t tid, const char *path)
{
    struct stat file;
    struct statvfs mount;
    struct thread_status thread;
    if (stat(path, &file) < 0 || !S_ISREG(file.st_mode))
        return NULL;
    bool capable = getxattr(path, "security.capability", NULL, 0) > 0;
    if ((!capable && !(file.st_mode & (S_ISUID | S_ISGID))) || refusal_is_privileged() ||
        (statvfs(path, &mount) == 0 && mount.f_flag & ST_NOSUID) ||
        !procfs_read_status(tid, &thread))
        return NULL;
    if (file.st_mode & S_ISUID && file.st_uid != thread.uids[1])
        return "is setuid, and would lose its privileges under ptrace";
    if (file.st_mode & S_ISGID && file.st_mode & S_IXGRP && file.st_gid != thread.gids[1])
        return "is setgid, and would lose its privileges under ptrace";
    return capable ? "has file capabilities, and would lose them under ptrace" : NULL;
}
