//! A command before and after it starts, on any platform.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    fs::File,
    io::{self, PipeReader},
    os::fd::{AsFd, OwnedFd},
    path::{Path, PathBuf},
    sync::Arc,
};

use latigo_protocol::TerminalSize;
use rustix::{
    fs::{Access, Mode, OFlags},
    pty,
};
use tokio::sync::OnceCell;

use crate::{Channel, SandboxError};

/// What a shell reports for a process that SIGKILL ended.
pub(crate) const KILLED: u8 = 128 + 9;

#[derive(Debug, Clone)]
pub struct Command {
    /// The program and its arguments. The program is looked up on the `PATH` in `variables`.
    pub argv: Vec<OsString>,
    pub cwd: PathBuf,
    /// The whole environment. Nothing is inherited.
    pub variables: BTreeMap<OsString, OsString>,
    pub stdio: Stdio,
}

#[derive(Debug, Clone, Copy)]
pub enum Stdio {
    /// No input, and one pipe for both kinds of output.
    Merged,
    /// A pipe for each kind of output, and one for input if asked for.
    Separate {
        input: bool,
    },
    Terminal(TerminalSize),
    /// This process's own input and output.
    Inherit,
}

/// A command that has started, with the channels that its [`Stdio`] called for.
pub struct Child {
    pub process: Process,
    pub input: Option<Arc<Channel>>,
    pub output: Option<Arc<Channel>>,
    pub errors: Option<Arc<Channel>>,
}

/// The command's main process. Dropping this kills the command, unless it has exited.
pub struct Process {
    watcher: Watcher<Channel>,
    exit_code: OnceCell<i32>,
}

/// Our hold on whatever watches over a command. It is no socket, because each command's start reads the list of
/// the host's sockets, which would then grow with the number of commands.
pub(crate) struct Watcher<R = PipeReader> {
    /// The one byte that comes is the exit code.
    pub(crate) report: R,
    pub(crate) end: Box<dyn Fn() + Send + Sync>,
}

/// A command with its program found and its input and output opened.
pub(crate) struct Launch {
    pub(crate) command: Command,
    pub(crate) program: PathBuf,
    pub(crate) stdio: [OwnedFd; 3],
}

impl Child {
    pub(crate) fn start(
        command: Command,
        launch: impl FnOnce(Launch) -> Result<Watcher, SandboxError>,
    ) -> Result<Self, SandboxError> {
        let program = find_program(&command)?;
        let (stdio, [input, output, errors]) = open_stdio(command.stdio)?;
        let Watcher { report, end } = launch(Launch { command, program, stdio })?;
        let process = Process { watcher: Watcher { report: Channel::new(report)?, end }, exit_code: OnceCell::new() };
        Ok(Self { process, input, output, errors })
    }
}

impl Process {
    /// The exit code, or 128 plus the signal that ended the process. What it started in the background may live on.
    pub async fn wait(&self) -> i32 {
        let receive = async || {
            let mut code = Vec::with_capacity(1);
            self.watcher.report.read(&mut code).await.ok();
            code.first().copied().unwrap_or(KILLED).into()
        };
        *self.exit_code.get_or_init(receive).await
    }

    /// Ends the command and what it started: first with SIGTERM, and a moment later with SIGKILL.
    pub fn kill(&self) {
        (self.watcher.end)();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if !self.exit_code.initialized() {
            self.kill();
        }
    }
}

fn find_program(command: &Command) -> Result<PathBuf, SandboxError> {
    let name = Path::new(command.argv.first().map_or(OsStr::new(""), |name| name));
    if name.as_os_str().as_encoded_bytes().contains(&b'/') {
        return Ok(command.cwd.join(name));
    }
    let search_path = command.variables.get(OsStr::new("PATH")).map_or(OsStr::new("/usr/bin:/bin"), |path| path);
    env::split_paths(search_path)
        .map(|folder| command.cwd.join(folder).join(name))
        .find(|path| path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok())
        .ok_or_else(|| SandboxError::Program {
            program: name.into(),
            source: io::Error::other("it is not on the PATH"),
        })
}

type Ends = ([OwnedFd; 3], [Option<Arc<Channel>>; 3]);

/// The command's ends of stdin, stdout and stderr, and ours.
fn open_stdio(stdio: Stdio) -> io::Result<Ends> {
    let ours = |fd: OwnedFd| Channel::new(fd).map(|channel| Some(Arc::new(channel)));
    let nothing = || File::open("/dev/null").map(OwnedFd::from);
    let outgoing = || io::pipe().and_then(|(reader, writer)| Ok((OwnedFd::from(writer), ours(reader.into())?)));
    Ok(match stdio {
        Stdio::Merged => {
            let (writer, output) = outgoing()?;
            ([nothing()?, writer.try_clone()?, writer], [None, output, None])
        }
        Stdio::Separate { input } => {
            let ((stdout, output), (stderr, errors)) = (outgoing()?, outgoing()?);
            let (stdin, input) = match input.then(io::pipe).transpose()? {
                Some((reader, writer)) => (reader.into(), ours(writer.into())?),
                None => (nothing()?, None),
            };
            ([stdin, stdout, stderr], [input, output, errors])
        }
        Stdio::Terminal(size) => {
            let (master, slave) = open_terminal()?;
            let master = Arc::new(Channel::new(master)?);
            master.resize(size)?;
            ([slave.try_clone()?, slave.try_clone()?, slave], [Some(Arc::clone(&master)), Some(master), None])
        }
        Stdio::Inherit => {
            let stdin = io::stdin().as_fd().try_clone_to_owned()?;
            let (stdout, stderr) =
                (io::stdout().as_fd().try_clone_to_owned()?, io::stderr().as_fd().try_clone_to_owned()?);
            ([stdin, stdout, stderr], [None, None, None])
        }
    })
}

fn open_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let master = rustix::fs::open("/dev/ptmx", flags, Mode::empty())?;
    pty::grantpt(&master)?;
    pty::unlockpt(&master)?;
    let slave = rustix::fs::open(pty::ptsname(&master, Vec::new())?, flags, Mode::empty())?;
    Ok((master, slave))
}
