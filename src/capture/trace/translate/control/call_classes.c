#include "capture/trace/translate/control/call_classes.h"

#include <string.h>
#include <sys/syscall.h>

static const uint8_t call_classes[CALL_NUMBER_LIMIT] = {
    [SYS_clone] = CALL_ASK_FIRST,
    [SYS_clone3] = CALL_ASK_FIRST,
    [SYS_fork] = CALL_ASK_FIRST,
    [SYS_vfork] = CALL_ASK_FIRST,
    [SYS_execve] = CALL_ASK_FIRST,
    [SYS_execveat] = CALL_ASK_FIRST,
    [SYS_arch_prctl] = CALL_ASK_FIRST,
    [SYS_prctl] = CALL_ASK_FIRST,
    [SYS_seccomp] = CALL_ASK_FIRST,
    [SYS_ptrace] = CALL_ASK_FIRST,
    [SYS_rseq] = CALL_ASK_FIRST,
    [SYS_rt_sigreturn] = CALL_SIGRETURN,
    /* These can change code. */
    [SYS_mmap] = CALL_MAPS,
    [SYS_munmap] = CALL_REMAPS,
    [SYS_mprotect] = CALL_REMAPS,
    [SYS_pkey_mprotect] = CALL_REMAPS,
    [SYS_mremap] = CALL_REMAPS,
    [SYS_remap_file_pages] = CALL_REMAPS,
    [SYS_shmat] = CALL_ASK_AFTER,
    [SYS_shmdt] = CALL_ASK_AFTER,
    [SYS_madvise] = CALL_ASK_AFTER,
    [SYS_process_madvise] = CALL_ASK_AFTER,
    [SYS_truncate] = CALL_ASK_AFTER,
    [SYS_membarrier] = CALL_ASK_AFTER,
    /* These can give the means to. */
    [SYS_open] = CALL_OPENS,
    [SYS_openat] = CALL_OPENS_AT,
    [SYS_open_by_handle_at] = CALL_OPENS_AT,
    [SYS_openat2] = CALL_ASK_AFTER,
    [SYS_creat] = CALL_ASK_AFTER,
    [SYS_pidfd_getfd] = CALL_ASK_AFTER,
    /* An ignored signal can cut these short and then be taken by another thread, with no stop. */
    [SYS_write] = CALL_WRITES,
    [SYS_sendto] = CALL_WRITES,
    [SYS_writev] = CALL_WRITES_VECTOR,
    [SYS_pwritev2] = CALL_WRITES_VECTOR,
    [SYS_sendmsg] = CALL_SENDS_MESSAGE,
    [SYS_recvfrom] = CALL_RECEIVES,
    [SYS_recvmsg] = CALL_RECEIVES_MESSAGE,
};

static unsigned class_of(uint64_t number)
{
    return number < CALL_NUMBER_LIMIT ? call_classes[number] : CALL_PLAIN;
}

void call_classes_copy(uint8_t classes[CALL_NUMBER_LIMIT])
{
    memcpy(classes, call_classes, sizeof(call_classes));
}

bool call_is_checked_first(uint64_t number)
{
    return class_of(number) != CALL_PLAIN && class_of(number) < CALL_ASK_AFTER;
}

bool call_changes_mappings(uint64_t number)
{
    return class_of(number) >= CALL_MAPS && class_of(number) <= CALL_ASK_AFTER;
}
