//! seccomp: which system calls a process may still make. None of them opens a socket, starts a
//! program, or reaches another process.

use std::collections::BTreeMap;
use std::error::Error;

use libc::*;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

#[rustfmt::skip]
const ALLOWED: &[c_long] = &[
    // Memory
    SYS_brk, SYS_madvise, SYS_membarrier, SYS_memfd_create, SYS_mmap, SYS_mprotect, SYS_mremap,
    SYS_munmap,
    // Threads, signals and time
    SYS_clock_getres, SYS_clock_gettime, SYS_clock_nanosleep, SYS_exit, SYS_exit_group, SYS_futex,
    SYS_gettimeofday, SYS_nanosleep, SYS_restart_syscall, SYS_rseq, SYS_rt_sigaction,
    SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sched_getaffinity, SYS_sched_yield,
    SYS_set_robust_list, SYS_sigaltstack,
    // Facts about itself
    SYS_getcwd, SYS_getegid, SYS_geteuid, SYS_getgid, SYS_getpid, SYS_getrandom, SYS_getrusage,
    SYS_gettid, SYS_getuid, SYS_uname,
    // What is open
    SYS_close, SYS_copy_file_range, SYS_dup, SYS_dup3, SYS_fcntl, SYS_fdatasync, SYS_flock,
    SYS_fstat, SYS_fsync, SYS_ftruncate, SYS_getdents64, SYS_lseek, SYS_ppoll, SYS_pread64,
    SYS_pwrite64, SYS_read, SYS_readv, SYS_recvfrom, SYS_sendto, SYS_shutdown, SYS_write,
    SYS_writev,
    // Paths, which are Landlock's to judge
    SYS_chdir, SYS_faccessat, SYS_linkat, SYS_mkdirat, SYS_newfstatat, SYS_openat, SYS_readlinkat,
    SYS_renameat2, SYS_statx, SYS_symlinkat, SYS_unlinkat,
];

/// Older forms of those, which newer processors never had.
#[rustfmt::skip]
#[cfg(target_arch = "x86_64")]
const OLDER: &[c_long] = &[
    SYS_access, SYS_dup2, SYS_link, SYS_lstat, SYS_mkdir, SYS_open, SYS_poll, SYS_readlink,
    SYS_rename, SYS_renameat, SYS_rmdir, SYS_stat, SYS_symlink, SYS_unlink,
];
#[cfg(all(target_arch = "aarch64", target_env = "gnu"))]
const OLDER: &[c_long] = &[38]; // renameat, which `libc` does not name there
#[cfg(not(any(target_arch = "x86_64", all(target_arch = "aarch64", target_env = "gnu"))))]
const OLDER: &[c_long] = &[];

/// Any other call fails as if the kernel lacked it, so that libraries fall back to one of these.
pub fn confine_calls() -> Result<(), String> {
    let apply = || Ok::<_, Box<dyn Error>>(seccompiler::apply_filter(&filter()?)?);
    apply().map_err(|error| error.to_string())
}

fn filter() -> Result<BpfProgram, Box<dyn Error>> {
    let when = |argument, comparison, value| {
        let condition =
            SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value)?;
        SeccompRule::new(vec![condition])
    };
    let equals = |argument, value| when(argument, SeccompCmpOp::Eq, value);
    let thread = CLONE_THREAD as u64;
    let mut rules: BTreeMap<_, _> = ALLOWED.iter().chain(OLDER).map(|&it| (it, vec![])).collect();
    rules.extend([
        (SYS_clone, vec![when(0, SeccompCmpOp::MaskedEq(thread), thread)?]),
        (SYS_tgkill, vec![equals(0, std::process::id().into())?]),
        (SYS_prlimit64, vec![equals(0, 0)?]),
        (SYS_prctl, vec![equals(0, PR_SET_NAME as _)?]),
        (SYS_ioctl, vec![equals(1, FIOCLEX as _)?, equals(1, FIONCLEX as _)?]),
    ]);
    let (refuse, processor) = (SeccompAction::Errno(ENOSYS as u32), std::env::consts::ARCH);
    Ok(SeccompFilter::new(rules, refuse, SeccompAction::Allow, processor.try_into()?)?
        .try_into()?)
}
