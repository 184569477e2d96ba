/* Taking hold of the command, or of processes that are already running. */
#include "base/clock.h"
#include "base/file.h"
#include "capture/process/procfs.h"
#include "capture/process/refusal.h"
#include "capture/process/tracee.h"
#include "capture/trace/translate/control/translator.h"
#include <errno.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#define STOP_PATIENCE (5 * NS_PER_MS)

const char *translator_exec_obstacle(uint32_t tid, const char *path)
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

struct error *translator_launch(struct translator *translator)
{
    struct launch *command = &translator->session->command;
    uint32_t pid = (uint32_t)command->pid;
    const char *obstacle = translator_exec_obstacle(pid, command->path);
    if (obstacle)
        return error_remedy(error_create("%s %s", command->path, obstacle), "run footfall as root");
    TRY(tracee_seize(pid, SEIZE_OPTIONS));
    struct space *space = space_create(translator, pid, NULL);
    space->filters_known = true;
    guest_create(space, pid, pid)->mode = GUEST_LAUNCHING;
    launch_release(command);
    return NULL;
}

/* One that has just ended, or that a seized thread has just created, is no failure. */
static struct error *seize(struct space *space, uint32_t pid, uint32_t tid, bool *seized)
{
    struct thread_status status;
    struct error *error = tracee_seize(tid, SEIZE_OPTIONS);
    if (error && (!procfs_read_status(tid, &status) || !status.has_memory ||
                  status.tracer == (uint32_t)gettid()))
        error_destroy(TAKE(error));
    else if (!error) {
        guest_create(space, pid, tid)->tracked =
            tracker_thread(space->translator->session->tracker, pid, tid, clock_now());
        *seized = true;
    }
    return error;
}

/* Were the recorder to die before it admits the thread, the EINTR of this stop would stand. */
static void stop_harmlessly(const struct translator *translator, uint32_t tid)
{
    struct user_regs_struct registers;
    int wait_status;
    if (!tracee_interrupt(tid) ||
        !waiting_for_stop(&translator->waiting, tid, STOP_PATIENCE, &wait_status) ||
        ptrace(PTRACE_GETREGS, tid, NULL, &registers) || !restart_is_pending(&registers))
        return;
    restart_by_kernel(&registers);
    ptrace(PTRACE_SETREGS, tid, NULL, &registers);
}

static struct error *check_features(uint32_t pid)
{
    AUTO_FREE char *status = file_read_text("/proc/%u/status", pid);
    const char *features = status ? strstr(status, "\nx86_Thread_features:\tshstk") : NULL;
    return features ? error_create("cannot trace process %u: it uses a shadow stack", pid) : NULL;
}

struct error *translator_attach(struct translator *translator, uint32_t pid)
{
    AUTO(vector_deinit) u32_vector tids = {0};
    struct thread_status status;
    if (procfs_read_status(pid, &status))
        pid = status.pid;
    if (tracker_find_process(translator->session->tracker, pid))
        return NULL;
    TRY(refusal_check(pid));
    TRY(check_features(pid));
    TRY(tracker_scan(translator->session->tracker, pid, clock_now()));
    /* Only to learn whether the symbols exist, in code that may never run. */
    AUTO(vector_deinit) u64_vector bounds = {0};
    trace_session_find_all_bounds(&translator->trace,
                                  tracker_find_process(translator->session->tracker, pid), &bounds,
                                  &bounds);
    struct space *space = space_create(translator, pid, NULL);
    for (bool seized = true; seized;) {
        seized = false;
        TRY(procfs_list_threads(pid, &tids));
        vector_for_each(tid, &tids)
            if (!map_find(&translator->guests, *tid))
                TRY(seize(space, pid, *tid, &seized));
    }
    if (!space->guests.count)
        return refusal_explain(pid, ESRCH);
    vector_for_each(member, &space->guests)
        stop_harmlessly(translator, (*member)->tid);
    return NULL;
}
