//! `latigo`, `latigo resume` and `latigo fork`: the terminal app's command line, and the server that it is handed.

use std::{
    env, io,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Command, ExitCode, Stdio},
};

use clap::{
    CommandFactory,
    builder::{PossibleValuesParser, TypedValueParser},
    error::ErrorKind,
};
use latigo_client::Transport;
use latigo_core::{Harness, Host, ThreadOptions};
use latigo_launch::{ConfigFlags, ModelFlags, RemoteFlags, SandboxFlags};
use latigo_protocol::{ApprovalPolicy, ThreadId};
use latigo_tui::{Ending, Opening, Options, Which};

use crate::{Cli, Outcome, browser, demo};

const DEMO_NOTICE: &str =
    "A script plays the model. The sandbox, the commands and the patch are real, and nothing is kept. Enter begins.";

#[derive(Default, PartialEq, clap::Args)]
pub(crate) struct Args {
    /// A first message for the terminal app, in quotes
    prompt: Option<String>,
    /// Try the app with a scripted model, in a temporary project. It needs no key
    #[arg(long, exclusive = true)]
    demo: bool,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Args)]
pub(crate) struct Sequel {
    /// The thread's id. Without it, you pick from a list
    thread: Option<String>,
    /// A message to send once it is open
    prompt: Option<String>,
    /// Take the thread that was last active in this folder
    #[arg(long, conflicts_with = "prompt")]
    last: bool,
    /// Take the threads of every folder into account, for the list or for --last
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    config: ConfigFlags,
}

#[derive(Default, PartialEq, clap::Args)]
#[command(mut_arg("sandbox", |flag| flag.help("What commands may touch [default: `sandbox_mode` in config.toml, else workspace-write]")))]
struct Flags {
    #[command(flatten)]
    model: ModelFlags,
    /// When the agent asks for your approval [default: `approval_policy` in config.toml, else on-request]
    #[arg(short, long, value_name = "POLICY", value_parser = approval_policies())]
    ask_for_approval: Option<ApprovalPolicy>,
    /// Attach an image to the first message
    #[arg(short, long, value_name = "FILE")]
    image: Vec<PathBuf>,
    #[command(flatten)]
    sandbox: SandboxFlags,
    #[command(flatten)]
    remote: RemoteFlags,
}

fn approval_policies() -> impl TypedValueParser<Value = ApprovalPolicy> {
    PossibleValuesParser::new(["untrusted", "on-failure", "on-request", "never"])
        .try_map(|name| serde_json::from_value::<ApprovalPolicy>(name.into()))
}

impl Args {
    pub(crate) async fn run(self, host: Host) -> Outcome {
        if self.demo {
            return exit_code(run_demo().await?);
        }
        open(Options { prompt: self.prompt, ..Options::default() }, vec![self.flags], host).await
    }

    /// `opening` says what to do with the earlier thread.
    pub(crate) async fn go_on(self, mut sequel: Sequel, opening: fn(Which) -> Opening, mut host: Host) -> Outcome {
        sequel.config.apply(&mut host);
        // With --last, a word on its own is not an id but the message.
        let prompt = sequel.prompt.or(sequel.thread.take_if(|_| sequel.last)).or(self.prompt);
        let which = match sequel.thread {
            Some(id) => Which::Id(id.parse::<ThreadId>().map_err(|_| format!("{id:.100} is not a thread's id"))?),
            None if sequel.last => Which::Last { in_any_folder: sequel.all },
            None => Which::Picked { in_any_folder: sequel.all },
        };
        let options = Options { opening: opening(which), prompt, ..Options::default() };
        open(options, vec![self.flags, sequel.flags], host).await
    }

    /// Before another command, a flag such as `--sandbox read-only` would be ignored without a word.
    pub(crate) fn forbid(&self) {
        if *self != Self::default() {
            let message = "only -c and --profile can stand before this command; put the rest after it";
            Cli::command().error(ErrorKind::ArgumentConflict, message).exit();
        }
    }
}

/// Each set of `flags` goes on top of those before it.
async fn open(mut options: Options, flags: Vec<Flags>, host: Host) -> Outcome {
    let mut thread = ThreadOptions::default();
    let mut remote_flags = RemoteFlags::default();
    let mut oss = false;
    // They are asked for on this very run, so they also change a thread that is resumed.
    thread.choices.config = host.overrides.clone().into_map();
    for flags in flags {
        flags.sandbox.apply(&mut thread, &host);
        oss |= flags.model.wants_local_server();
        flags.model.apply(&mut thread);
        thread.choices.approval_policy = flags.ask_for_approval.or(thread.choices.approval_policy);
        options.images.extend(flags.image);
        remote_flags = flags.remote.or(remote_flags);
    }
    let remote = remote_flags.remote(&host)?;
    if remote.is_some() && (oss || !thread.extra_roots.is_empty()) {
        return Err("--oss and --add-dir are about this machine; with --remote, use -c".into());
    }
    if oss {
        let server = Harness::new(host.clone()).find_local_server(&thread).await?;
        thread.choices.model_provider = Some(server.provider.into());
        thread.choices.model = Some(server.model);
    }
    let options = Options {
        choices: thread.choices,
        extra_roots: thread.extra_roots,
        history_file: Some(host.state_dir().join("history.jsonl")),
        remote: remote.as_ref().map(ToString::to_string),
        remote_flags: remote_flags.words(),
        open_browser: Some(browser::open),
        ..options
    };
    let ending = match remote {
        Some(remote) => latigo_tui::run(options, remote.connect()).await?,
        None => {
            let mut server = own_program(&["app-server"])?;
            server.args(host.overrides.assignments().flat_map(|assignment| ["-c".into(), assignment]));
            latigo_tui::run(options, async { Transport::spawn(server) }).await?
        }
    };
    exit_code(if ending == Ending::WantsDemo { run_demo().await? } else { ending })
}

async fn run_demo() -> Result<Ending, latigo_tui::Error> {
    let mut options = Options { draft: demo::TASK.into(), demo_notice: Some(DEMO_NOTICE.into()), ..Options::default() };
    options.choices.model_provider = Some("built-in".into());
    let server = own_program(&["demo", "--app-server"])?;
    latigo_tui::run(options, async { Transport::spawn(server) }).await
}

fn own_program(arguments: &[&str]) -> io::Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    // The name decides where the home is. The group keeps a Ctrl-C that is typed into a pager from the server.
    command.arg0(env::args_os().next().unwrap_or_default()).process_group(0).args(arguments).stderr(Stdio::piped());
    Ok(command)
}

fn exit_code(ending: Ending) -> Outcome {
    Ok(if let Ending::Signal(code) = ending { code.into() } else { ExitCode::SUCCESS })
}
