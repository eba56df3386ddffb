//! System calls that lead around the other mechanisms, and so fail with `EPERM`.

use std::{collections::BTreeMap, env, io};

use rustix::io::Errno;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

use super::shadow::checked;
use crate::SandboxError;

/// Which kinds of socket a command may make, beside netlink. Connected pairs are always allowed.
#[derive(Clone, Copy)]
pub(super) struct SocketFamilies {
    pub(super) internet: bool,
    pub(super) unix: bool,
}

const ALWAYS_DENIED: [i64; 6] = [
    // io_uring makes sockets and opens files without the calls that are filtered here.
    libc::SYS_io_uring_setup,
    // The kernel's keyrings hold credentials.
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_keyctl,
    libc::SYS_bpf,
    libc::SYS_open_by_handle_at,
];

/// x86-64 has a second numbering of all calls, with bit 30 set, which seccompiler would let through.
const REFUSE_X32: [sock_filter; 3] = [
    sock_filter { code: (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS) as u16, jt: 0, jf: 0, k: 0 },
    sock_filter { code: (libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K) as u16, jt: 0, jf: 1, k: 1 << 30 },
    sock_filter { code: libc::BPF_RET as u16, jt: 0, jf: 0, k: libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32 },
];

pub(super) fn filter(families: SocketFamilies, truncate_is_guarded: bool) -> Result<BpfProgram, SandboxError> {
    let program = compile(families, truncate_is_guarded).map_err(|error| SandboxError::Setup {
        step: "build the seccomp filter".into(),
        source: io::Error::other(error),
    })?;
    Ok(REFUSE_X32.into_iter().chain(program).collect())
}

fn compile(families: SocketFamilies, truncate_is_guarded: bool) -> Result<BpfProgram, BackendError> {
    let argument = |index, comparison, value| SeccompCondition::new(index, SeccompCmpArgLen::Dword, comparison, value);
    let mut denied: BTreeMap<i64, Vec<SeccompRule>> = ALWAYS_DENIED.map(|call| (call, Vec::new())).into();
    if !truncate_is_guarded {
        denied.insert(libc::SYS_truncate, Vec::new());
    }

    let allowed = [
        (libc::AF_NETLINK, true),
        (libc::AF_UNIX, families.unix),
        (libc::AF_INET, families.internet),
        (libc::AF_INET6, families.internet),
    ];
    let is_none_of_them = allowed
        .iter()
        .filter(|(_, is_allowed)| *is_allowed)
        .map(|(family, _)| argument(0, SeccompCmpOp::Ne, *family as u64));
    denied.insert(libc::SYS_socket, vec![SeccompRule::new(is_none_of_them.collect::<Result<_, _>>()?)?]);

    // These two type into a terminal as if they were its user.
    #[allow(clippy::unnecessary_cast, reason = "with musl a request is an `i32`")]
    let is_request = |request| SeccompRule::new(vec![argument(1, SeccompCmpOp::Eq, request as u64)?]);
    denied.insert(libc::SYS_ioctl, vec![is_request(libc::TIOCSTI)?, is_request(libc::TIOCLINUX)?]);

    SeccompFilter::new(
        denied,
        SeccompAction::Allow,
        SeccompAction::Errno(libc::EPERM as u32),
        env::consts::ARCH.try_into()?,
    )?
    .try_into()
}

pub(super) fn enforce(program: &BpfProgram) -> Result<(), Errno> {
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut().cast() };
    // SAFETY: the kernel copies the program, whose instructions have its layout.
    checked(unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) }).map(drop)
}
