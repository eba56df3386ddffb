//! `latigo demo`.

mod project;
mod script;
mod scripted;
mod tour;

use std::process::ExitCode;

use clap::ColorChoice;
use latigo_core::{
    Error, Harness, Host, ThreadOptions,
    config::ConfigError,
    sandbox::{Level, Sandbox, Stdio},
};
use latigo_exec::{Progress, Scene, follow};
use latigo_launch::{ConfigFlags, printable};
use latigo_protocol::{ApprovalPolicy, SandboxMode, SessionSource, ThreadChoices};

pub(crate) use self::tour::Tour;
use self::{script::Script, scripted::ScriptedModel};
use crate::Outcome;

pub(crate) const TASK: &str = "The tests fail. Run them with `sh test.sh`, find the fault and fix it.";

const SCRIPTED_NOTICE: &str =
    "No model is set up, so a built-in script plays its part. The loop, the sandbox and the store are real.";
const CONNECTING: &str = r#"
That model was a script. To use a real one:

    export OPENAI_API_KEY=...
    latigo exec --sandbox workspace-write "run the tests and fix what fails"

For any other server that speaks the Responses API, put this in CONFIG:

    model = "NAME"
    model_provider = "local"

    [model_providers.local]
    base_url = "http://localhost:8080/v1""#;

/// Watch the agent fix a failing test in a small, temporary project. It needs no key
///
/// If a model is set up, it does the work, at its usual cost. Otherwise a built-in script plays its part.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    config: ConfigFlags,
    /// Use the built-in script even if a model is set up
    #[arg(long)]
    scripted: bool,
    /// Serve the protocol on stdin and stdout with the built-in script, for another client to show
    #[arg(long, hide = true)]
    app_server: bool,
}

impl Args {
    pub(crate) async fn run(self, mut host: Host) -> Outcome {
        self.config.apply(&mut host);
        if self.app_server {
            let tour = Tour::new(host)?;
            return Ok(latigo_app_server::serve_stdio(tour.harness.clone()).await?);
        }
        let project = tempfile::Builder::new().prefix("latigo-demo-").tempdir()?;
        project::write(project.path())?;
        let choices = ThreadChoices {
            cwd: Some(project.path().into()),
            sandbox: Some(SandboxMode::WorkspaceWrite),
            approval_policy: Some(ApprovalPolicy::Never),
            ..ThreadChoices::default()
        };
        let mut options = ThreadOptions {
            choices,
            source: SessionSource::Exec,
            originator: Some("latigo-demo".into()),
            ..ThreadOptions::default()
        };

        let mut harness = Harness::new(host.clone());
        let is_scripted = self.scripted
            || matches!(harness.check_provider(&options), Err(Error::Config(ConfigError::MissingKey { .. })));
        if is_scripted {
            println!("{SCRIPTED_NOTICE}");
            let model = ScriptedModel { script: Script::Short, project: project.path().canonicalize()? };
            harness = Harness::builder(host).provider(model).build();
            options.choices.model = Some("script".into());
            options.choices.model_provider = Some("built-in".into());
        }
        println!("Sandbox level: {}\nTask: {TASK}\n", Level::detect()?);

        let thread = harness.start_thread(options.clone()).await?;
        let mut progress = Progress::start(Scene::of(&thread), ColorChoice::Auto)?;
        let stop_signal = latigo_launch::stop_signal()?;
        let followed = follow(thread.run(TASK).await?, stop_signal, |event| progress.show(event)).await;
        progress.finish(followed.is_ok())?;
        let turn = match followed {
            Ok(turn) => turn,
            Err(error) => return Ok(error.report()),
        };
        println!("\n{}", printable(turn.answer().unwrap_or_default()));

        // The agent's word is not taken for it.
        let (workspace, sandbox) = (harness.workspace(&options, None)?, Sandbox::default());
        let check = sandbox
            .spawn(workspace.command(["sh", "-c", project::TESTS], Stdio::Merged), workspace.confinement.clone())
            .await?;
        let is_fixed = check.process.wait().await == 0;
        let verdict = if is_fixed { "pass" } else { "still fail" };
        println!("\nRun once more, the tests {verdict}. The thread is stored: latigo threads show {}", thread.id());
        if is_scripted {
            println!("{}", CONNECTING.replace("CONFIG", &harness.host().home.join("config.toml").to_string_lossy()));
        }
        Ok(if is_fixed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
