//! `exec_command`: deciding whether and where a command may run, and starting it.

use std::{
    io,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use latigo_protocol::{
    ApprovalPolicy, CommandApprovalParams, CommandExecution, CommandSource, ItemId, ItemStatus, ServerRequest, Stream,
    TerminalSize, ThreadItem, context::ToolCall,
};
use latigo_sandbox::{Confinement, SandboxError, Stdio};
use latigo_tools::{
    patch::Invocation,
    rules::{RuleDecision, Ruling},
    shell::Script,
    terminal::Terminal,
};
use serde::Deserialize;

use super::{
    Approved, Outcome, ToolResult, arguments,
    gate::{Ground, Petition},
    patch, rejected,
    terminal::{Wait, Waited},
};
use crate::{
    Workspace,
    network::{self, Sentry},
    thread::Background,
    turn::{Agent, Recorder},
};

#[derive(Deserialize)]
struct Arguments {
    #[serde(alias = "command")]
    cmd: String,
    workdir: Option<PathBuf>,
    shell: Option<String>,
    login: Option<bool>,
    tty: Option<bool>,
    yield_time_ms: Option<f64>,
    max_output_tokens: Option<f64>,
    sandbox_permissions: Option<String>,
    justification: Option<String>,
    prefix_rule: Option<Vec<String>>,
}

/// A command on its way through the gate.
struct Attempt<'a> {
    agent: &'a Agent,
    arguments: Arguments,
    workspace: Arc<Workspace>,
    script: Script,
    /// False under a shell of the model's choosing, which could do anything with the script.
    is_understood: bool,
    argv: Vec<String>,
    item: CommandExecution,
}

pub(super) async fn exec_command(agent: &Agent, call: &ToolCall) -> ToolResult {
    let (arguments, workspace): (Arguments, _) = (arguments(call)?, agent.workspace());
    let cwd: PathBuf = workspace.cwd.join(arguments.workdir.clone().unwrap_or_default()).components().collect();
    if let Some(Invocation { folder, patch }) = Invocation::of(&arguments.cmd) {
        return patch::apply(agent, &call.id, patch, cwd.join(folder)).await;
    }
    if Invocation::is_bare_patch(&arguments.cmd) {
        return Err(rejected("That is a patch, not a command. Send it to the apply_patch tool."));
    }
    let session = agent.session().next_terminal_id();
    let attempt = Attempt::new(agent, arguments, workspace, call.id.clone(), cwd, session);
    agent.recorder.start_durably(ThreadItem::CommandExecution(attempt.item.clone())).await?;
    let is_confined = match attempt.authorize().await {
        Ok(is_confined) => is_confined,
        Err(why) => return Ok(attempt.unstarted(ItemStatus::Declined, format!("The command was not run: {why}."))),
    };
    let mut waited = attempt.run(session, is_confined).await;
    if waited.as_ref().is_ok_and(|waited| waited.was_denied) && attempt.may_leave_sandbox().await {
        waited = attempt.run(session, false).await;
    }
    Ok(match waited {
        Ok(waited) => waited.outcome,
        Err(error) => attempt.unstarted(ItemStatus::Failed, format!("The command was not run: {error}")),
    })
}

/// The item of a command that is about to start.
pub(super) fn new_item(
    id: ItemId,
    argv: &[String],
    script: &Script,
    cwd: PathBuf,
    source: CommandSource,
) -> CommandExecution {
    let quoted = shlex::Quoter::new().allow_nul(true).join(argv.iter().map(String::as_str));
    CommandExecution {
        id,
        command: quoted.unwrap_or_else(|_| argv.join(" ")),
        command_actions: script.actions(&cwd),
        cwd,
        process_id: None,
        source,
        status: ItemStatus::InProgress,
        aggregated_output: None,
        exit_code: None,
        duration_ms: None,
    }
}

/// Starts a command whose output streams into `item`.
pub(super) async fn start(
    recorder: &Recorder,
    item: &CommandExecution,
    command: latigo_sandbox::Command,
    confinement: Option<Arc<Confinement>>,
) -> Result<Background, SandboxError> {
    let (session, started) = (recorder.thread.session(), Instant::now());
    let child = session.sandbox().spawn(command, confinement.clone()).await?;
    let (recorder, id) = (recorder.clone(), item.id.clone());
    let terminal = Terminal::new(
        child,
        Arc::clone(&session.spill),
        Box::new(move |text| recorder.stream(&id, Stream::Output, text)),
    );
    Ok(Background {
        terminal: Arc::new(terminal),
        item: item.clone(),
        started,
        confinement,
        exit_is_shown: Arc::default(),
    })
}

impl<'a> Attempt<'a> {
    fn new(
        agent: &'a Agent,
        arguments: Arguments,
        workspace: Arc<Workspace>,
        id: ItemId,
        cwd: PathBuf,
        session: u32,
    ) -> Self {
        let bash = workspace.shell();
        let other_shell = arguments.shell.clone().filter(|shell| !["", "bash", &bash].contains(&shell.as_str()));
        let flag = if arguments.login == Some(true) { "-lc" } else { "-c" };
        let (script, is_understood) = (Script::parse(&arguments.cmd), other_shell.is_none());
        let argv = vec![other_shell.unwrap_or(bash), flag.into(), arguments.cmd.clone()];
        let mut item = new_item(id, &argv, &script, cwd, CommandSource::Agent);
        item.process_id = Some(session.to_string());
        if !is_understood {
            item.command_actions = vec![latigo_protocol::CommandAction::Unknown { command: item.command.clone() }];
        }
        Self { agent, arguments, workspace, script, is_understood, argv, item }
    }

    /// Returns whether the command is to run in the sandbox, or why it is not to run.
    async fn authorize(&self) -> Result<bool, String> {
        let has_sandbox = self.workspace.confinement.is_some();
        let escalates = has_sandbox
            && self.arguments.sandbox_permissions.as_deref().is_some_and(|wish| !matches!(wish, "" | "use_default"));
        let is_distrusted =
            self.agent.policy() == ApprovalPolicy::Untrusted && !(self.is_understood && self.script.only_reads());
        let is_confined = has_sandbox && !escalates;
        let justification = self.arguments.justification.clone();
        let mut ruling = self.agent.setup.rules.lock().judge(&self.script);
        if let Some(why) = self.agent.hook_demand(&self.item.id)
            && ruling.as_ref().is_none_or(|ruling| ruling.decision != RuleDecision::Forbidden)
        {
            ruling = Some(Ruling { decision: RuleDecision::Prompt, justification: Some(why) });
        }
        let (ground, reason) = match ruling {
            Some(Ruling { decision: RuleDecision::Forbidden, justification }) => {
                return Err(justification.map_or("a rule forbids it".into(), |why| format!("a rule forbids it: {why}")));
            }
            Some(Ruling { decision: RuleDecision::Prompt, justification: why }) if !escalates => (Ground::Rule, why),
            Some(Ruling { decision: RuleDecision::Prompt, .. })
                if self.agent.may_petition(Ground::Sandbox, false).is_ok() =>
            {
                (Ground::Rule, justification)
            }
            Some(Ruling { decision: RuleDecision::Allow, .. }) if self.is_understood => {
                return Ok(self.agent.forbids_writes());
            }
            _ if escalates || is_distrusted => (Ground::Sandbox, justification),
            _ => return Ok(is_confined),
        };
        let by_rule = reason.clone().map_or_else(String::new, |why| format!(": {why}"));
        let explain =
            |why| if ground == Ground::Rule { format!("{why} (a rule or a hook applies{by_rule})") } else { why };
        self.ask(ground, reason, is_confined).await.map(|()| is_confined).map_err(explain)
    }

    /// After the sandbox has made the command fail, some policies offer to run it again outside.
    async fn may_leave_sandbox(&self) -> bool {
        let reason = "The sandbox made this command fail. Run it again outside the sandbox?";
        matches!(self.agent.policy(), ApprovalPolicy::OnFailure | ApprovalPolicy::Untrusted)
            && self.ask(Ground::Sandbox, Some(reason.into()), false).await.is_ok()
    }

    async fn ask(&self, ground: Ground, reason: Option<String>, is_confined: bool) -> Result<(), String> {
        let CommandExecution { id, command, cwd, command_actions, .. } = self.item.clone();
        let suggested = self.arguments.prefix_rule.as_deref().unwrap_or_default();
        let can_be_remembered = ground == Ground::Sandbox && self.is_understood;
        let proposal =
            can_be_remembered.then(|| self.agent.setup.rules.lock().proposal(&self.script, suggested)).flatten();
        let caveat = "Allowing it for good would also let it run outside the sandbox.";
        let reason = reason.or((is_confined && proposal.is_some()).then(|| caveat.into()));
        let available_decisions = ground.decisions(proposal.clone());

        let subjects = vec![Approved::Command { command: command.clone(), cwd: cwd.clone(), is_confined }];
        let request = |subject| {
            ServerRequest::CommandApproval(CommandApprovalParams {
                subject,
                command,
                cwd,
                command_actions,
                proposed_execpolicy_amendment: proposal,
                available_decisions,
                network_approval_context: None,
            })
        };
        self.agent
            .seek_approval(
                Petition { ground, call: &id, item: &id, reason, subjects, leaves_sandbox: !is_confined },
                request,
            )
            .await
            .map_err(|refusal| refusal.to_string())
    }

    async fn run(&self, session: u32, is_confined: bool) -> Result<Waited, SandboxError> {
        let confinement = self.workspace.confinement.clone().filter(|_| is_confined);
        match &confinement {
            Some(confinement) => self.agent.guard().arm(confinement).await?,
            None => self.agent.thread().excuse_changes(),
        }
        let stdio =
            if self.arguments.tty == Some(true) { Stdio::Terminal(TerminalSize::default()) } else { Stdio::Merged };
        let mut command = self.workspace.unattended(&self.argv, &self.item.cwd, stdio);
        if let (Some(true), true, Some(path)) = (self.arguments.login, self.is_understood, self.workspace.search_path())
        {
            // A login shell's profile may replace the PATH, and with it the user's toolchains.
            command.variables.insert("LATIGO_PATH".into(), path.into());
            command.argv[2] = format!("PATH=$LATIGO_PATH:$PATH; {}", self.arguments.cmd).into();
        }
        let thread = self.agent.session();
        if let (true, Some(_), Some(sentry)) = (is_confined, self.workspace.allowlist(), thread.sentry.get()) {
            network::route(&mut command, &thread.sandbox(), Sentry::door_of(session), sentry.clone()).await?;
        }
        let only_reads = self.is_understood && self.script.only_reads();
        let writing = if only_reads { None } else { self.agent.writing(is_confined).await };
        if self.agent.recorder.interruption.is_cancelled() {
            return Err(io::Error::other("the turn was interrupted").into());
        }
        let command = start(&self.agent.recorder, &self.item, command, confinement).await?;
        if let Some(writing) = &writing {
            writing.own(&command.terminal);
        }
        let time = Wait::time(
            self.arguments.yield_time_ms,
            Duration::from_secs(10),
            Duration::from_millis(250)..=Duration::from_secs(30),
        );
        Ok(Wait { agent: self.agent, session, command, time, max_tokens: self.arguments.max_output_tokens }.run().await)
    }

    fn unstarted(&self, status: ItemStatus, message: String) -> Outcome {
        self.agent.recorder.stream(&self.item.id, Stream::Output, message.clone());
        let mut item = self.agent.recorder.open_item(&self.item.id);
        if let Some(ThreadItem::CommandExecution(command)) = &mut item {
            command.status = status;
        }
        Outcome::text(message).completing(item)
    }
}
