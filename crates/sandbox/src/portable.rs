//! Starting commands where Linux's tools are not to be had. On macOS they run under Seatbelt.
//!
//! Tests compile this on Linux too, where everything but Seatbelt itself can run.
#![cfg_attr(target_os = "linux", allow(dead_code))]

use std::{
    ffi::OsString,
    io::{self, PipeWriter, Write},
    os::unix::process::ExitStatusExt,
    path::Path,
    process::Stdio as Stream,
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::{
    process::{Child, Command},
    sync::Notify,
    time::{sleep, timeout},
};

use crate::{
    Level, Lifeline, Rules, SandboxError, SeatbeltProfile, Stdio,
    command::{KILLED, Launch, Watcher},
};

const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";
const GRACE: Duration = Duration::from_millis(250);

pub(crate) fn probe() -> Result<Level, SandboxError> {
    let missing = || SandboxError::Unavailable { reason: format!("{SANDBOX_EXEC} is missing") };
    Path::new(SANDBOX_EXEC).exists().then_some(Level::Seatbelt).ok_or_else(missing)
}

#[derive(Default)]
pub(crate) struct Launcher {
    lifeline: Mutex<Option<Lifeline>>,
}

impl Launcher {
    pub(crate) fn open_port(&self, _: crate::Serve) -> Result<u16, SandboxError> {
        Err(SandboxError::NoPrivateNetwork(Level::Seatbelt))
    }

    pub(crate) fn launch(&self, launch: Launch, confined: Option<(Level, Rules)>) -> Result<Watcher, SandboxError> {
        let mut lifeline = self.lifeline.lock();
        let lifeline = lifeline.take().map_or_else(Lifeline::new, Ok).map(|made| lifeline.insert(made))?;
        let program = launch.program.clone();
        let child = prepare(launch, confined).spawn().map_err(|source| SandboxError::Program { program, source })?;
        let group =
            child.id().and_then(|id| Pid::from_raw(id as i32)).ok_or(io::Error::from(io::ErrorKind::NotFound))?;
        let watchdog = Command::new("/bin/sh")
            .args(["-c", r#"read _; kill -s KILL -- "-$0""#, &group.as_raw_nonzero().to_string()])
            .env_clear()
            .stdin(lifeline.watched.try_clone()?)
            .stdout(Stream::null())
            .stderr(Stream::null())
            .process_group(0)
            .spawn()?;
        let ((ours, theirs), switch) = (io::pipe()?, Arc::new(Notify::new()));
        tokio::spawn(supervise(child, group, watchdog, theirs, Arc::clone(&switch)));
        Ok(Watcher { report: ours, end: Box::new(move || switch.notify_one()) })
    }

    /// Nothing is kept between commands here.
    pub(crate) fn rest(&self) {}
}

#[allow(unsafe_code)]
fn prepare(Launch { command, program, stdio }: Launch, confined: Option<(Level, Rules)>) -> Command {
    let mut process = Command::new(&program);
    if let Some((_, rules)) = confined {
        let profile = SeatbeltProfile::new(&rules);
        process = Command::new(SANDBOX_EXEC);
        for (index, path) in profile.paths.iter().enumerate() {
            process.arg(OsString::from_iter([format!("-DPATH_{index}=").as_ref(), path.as_os_str()]));
        }
        process.args(["-p", &profile.text, "--"]).arg(program);
    }
    let [stdin, stdout, stderr] = stdio;
    process.args(command.argv.iter().skip(1)).current_dir(command.cwd).env_clear().envs(command.variables);
    process.stdin(stdin).stdout(stdout).stderr(stderr).kill_on_drop(true);
    let has_terminal = matches!(command.stdio, Stdio::Terminal(_));
    let detach = move || {
        rustix::process::setsid()?;
        if has_terminal {
            rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
        }
        Ok(())
    };
    // SAFETY: `detach` makes only system calls, which is all that is allowed between fork and exec.
    unsafe { process.pre_exec(detach) };
    process
}

async fn supervise(mut child: Child, group: Pid, mut watchdog: Child, mut report: PipeWriter, switch: Arc<Notify>) {
    tokio::select! {
        _ = child.wait() => {}
        () = switch.notified() => {
            kill_process_group(group, Signal::TERM).ok();
            timeout(GRACE, child.wait()).await.ok();
            kill_process_group(group, Signal::KILL).ok();
        }
    }
    let code = child.wait().await.ok().and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal)));
    report.write_all(&[code.map_or(KILLED, |code| code as u8)]).ok();
    // The watchdog is needed for as long as anything in the group lives, and must not outlast the group's number.
    while test_kill_process_group(group).is_ok() {
        sleep(Duration::from_secs(1)).await;
    }
    watchdog.kill().await.ok();
}

#[cfg(test)]
mod tests {
    use super::*;

    fn start(launcher: &Launcher, script: &str, stdio: Stdio) -> crate::Child {
        let argv = ["sh", "-c", script].map(OsString::from).into();
        let command = crate::Command { argv, cwd: "/".into(), variables: Default::default(), stdio };
        crate::Child::start(command, |launch| launcher.launch(launch, None)).unwrap()
    }

    #[tokio::test]
    async fn reports_the_exit_code_of_a_command_on_a_terminal() {
        let launcher = Launcher::default();
        let child = start(&launcher, "test -t 0 && : </dev/tty && exit 7", Stdio::Terminal(Default::default()));
        assert_eq!(child.process.wait().await, 7);
    }

    #[tokio::test]
    async fn a_command_ends_when_killed_and_when_its_launcher_goes() {
        let launcher = Launcher::default();
        let [killed, orphaned] = [(); 2].map(|()| start(&launcher, "sleep 60", Stdio::Merged));
        killed.process.kill();
        assert_eq!(killed.process.wait().await, 128 + 15);
        drop(launcher);
        assert_eq!(orphaned.process.wait().await, 128 + 9);
    }
}
