//! Finding out which functions run: each gets a breakpoint, which is taken away when it is first reached.
//!
//! A sampling profiler misses short functions, and valgrind cannot follow the sandbox's processes.

use std::{
    collections::HashMap,
    error::Error,
    ffi::OsString,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

use nix::{
    sys::{
        ptrace::{self, AddressType, Event, Options},
        signal::{Signal, kill},
        wait::{WaitPidFlag, WaitStatus, waitpid},
    },
    unistd::Pid,
};

use super::symbols::functions_in;
use crate::Outcome;

const BREAKPOINT: u8 = 0xcc;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The file to add the functions' addresses to
    output: PathBuf,
    program: PathBuf,
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

#[derive(Default)]
struct Breakpoints {
    /// Where the program is loaded.
    base: usize,
    /// The byte that each has replaced, by its address in the program.
    replaced: HashMap<usize, u8>,
}

impl Args {
    pub(crate) fn run(self) -> Outcome {
        let mut output = File::options().create(true).append(true).open(&self.output)?;
        let (main, mut breakpoints) = (self.start()?, Breakpoints::default());
        loop {
            // A tracee can be killed at any moment, so a failure to let one go on is no fault.
            match waitpid(None, Some(WaitPidFlag::__WALL))? {
                WaitStatus::Exited(pid, _) | WaitStatus::Signaled(pid, ..) if pid == main => return Ok(()),
                WaitStatus::PtraceEvent(pid, _, event) if event == Event::PTRACE_EVENT_EXEC as i32 => {
                    if pid == main {
                        breakpoints = Breakpoints::set(pid, &self.program)?;
                        ptrace::cont(pid, None)?;
                    } else {
                        ptrace::detach(pid, None).ok();
                    }
                }
                WaitStatus::PtraceEvent(pid, ..) => _ = ptrace::cont(pid, None),
                WaitStatus::Stopped(pid, Signal::SIGTRAP) => {
                    if let Ok(address) = breakpoints.step_back(pid) {
                        writeln!(output, "{address}")?;
                    }
                    ptrace::cont(pid, None).ok();
                }
                WaitStatus::Stopped(pid, signal) => _ = ptrace::cont(pid, signal),
                _ => {}
            }
        }
    }

    /// The shell stops itself, so that it is traced before it becomes the program.
    fn start(&self) -> Result<Pid, Box<dyn Error>> {
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"kill -STOP $$; exec "$0" "$@""#]).arg(&self.program).args(&self.arguments);
        let pid = Pid::from_raw(shell.spawn()?.id().try_into()?);
        waitpid(pid, Some(WaitPidFlag::WUNTRACED))?;
        let children = Options::PTRACE_O_TRACECLONE | Options::PTRACE_O_TRACEFORK | Options::PTRACE_O_TRACEVFORK;
        ptrace::seize(pid, children | Options::PTRACE_O_TRACEEXEC | Options::PTRACE_O_EXITKILL)?;
        kill(pid, Signal::SIGCONT)?;
        Ok(pid)
    }
}

impl Breakpoints {
    fn set(pid: Pid, program: &Path) -> Result<Self, Box<dyn Error>> {
        let maps = fs::read_to_string(format!("/proc/{pid}/maps"))?;
        let base = usize::from_str_radix(maps.split('-').next().unwrap_or_default(), 16)?;
        let mut replaced = HashMap::new();
        for function in functions_in(program)? {
            let byte = swap_byte(pid, base + function.address, BREAKPOINT)?;
            replaced.entry(function.address).or_insert(byte);
        }
        Ok(Self { base, replaced })
    }

    /// Takes away the breakpoint that `pid` has just passed, and returns its address.
    fn step_back(&self, pid: Pid) -> Result<usize, Box<dyn Error>> {
        let mut registers = ptrace::getregs(pid)?;
        registers.rip -= 1;
        let address = registers.rip as usize - self.base;
        swap_byte(pid, self.base + address, *self.replaced.get(&address).ok_or("no breakpoint is there")?)?;
        ptrace::setregs(pid, registers)?;
        Ok(address)
    }
}

fn swap_byte(pid: Pid, address: usize, new: u8) -> nix::Result<u8> {
    let mut word = ptrace::read(pid, address as AddressType)?.to_ne_bytes();
    let old = std::mem::replace(&mut word[0], new);
    ptrace::write(pid, address as AddressType, i64::from_ne_bytes(word))?;
    Ok(old)
}
