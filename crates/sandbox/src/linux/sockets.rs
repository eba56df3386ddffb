//! The Unix sockets that the host listens on. A read-only mount does not stop a connection to one.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs,
    os::unix::{ffi::OsStrExt, fs::FileTypeExt},
    path::{Path, PathBuf},
};

/// Sockets that are often mounted into a container, where the kernel's list does not have them.
const MOUNTED_IN: [&str; 4] =
    ["/run/docker.sock", "/run/containerd/containerd.sock", "/run/podman/podman.sock", "/run/dbus/system_bus_socket"];

/// The real paths of the host's sockets that `is_reachable` picks. Those of confined commands are not among them,
/// since they belong to another network namespace.
pub(super) fn of_host(is_reachable: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let listed = table.split(|&byte| byte == b'\n').filter_map(|row| {
        let start = row.iter().position(|&byte| byte == b'/' || byte == b'@')?;
        row[start..].starts_with(b"/").then(|| Path::new(OsStr::from_bytes(&row[start..])))
    });
    let named: BTreeSet<&Path> = listed.chain(MOUNTED_IN.map(Path::new)).collect();
    let is_socket = |path: &&Path| path.metadata().is_ok_and(|entry| entry.file_type().is_socket());
    named
        .into_iter()
        .filter(is_socket)
        .filter_map(|path| path.canonicalize().ok())
        .filter(|real| is_reachable(real))
        .collect()
}
