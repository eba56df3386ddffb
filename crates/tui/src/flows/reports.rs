//! Commands that list things.

use latigo_protocol::*;
use latigo_words::script_of;

use super::{Outcome, Ui, commands::COMMANDS};
use crate::{
    Error,
    app::KEYS,
    dialog::{Arrival, Choice, Picker},
    terminal::Key,
    text::{Para, Stylize, amounts, columns, indented},
};

pub(super) async fn help(ui: &Ui, _: String) -> Outcome {
    let commands = COMMANDS.iter().map(|command| (format!("/{} {}", command.name, command.argument), command.summary));
    report(ui, "Commands", columns(commands));
    report(ui, "Keys", columns(KEYS));
    Ok(())
}

pub(super) async fn status(ui: &Ui, _: String) -> Outcome {
    let paths = |paths: &[std::path::PathBuf]| {
        Some(paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join("\n")).filter(|it| !it.is_empty())
    };
    let server = ui.peek().options.remote.clone();
    let rows = ui.session(|session| {
        let network = if session.sandbox.has_network() { "with" } else { "no" };
        let tokens = session.usage.as_ref().map(|ThreadTokenUsage { total, .. }| {
            let [input, cached, output] =
                [total.input_tokens, total.cached_input_tokens, total.output_tokens].map(amounts::tokens);
            format!("{input} in ({cached} cached), {output} out")
        });
        let writable = match &session.sandbox {
            SandboxPolicy::WorkspaceWrite(workspace) => paths(&workspace.writable_roots),
            _ => None,
        };
        [
            ("Thread", Some(session.id.to_string())),
            ("Name", session.name.clone()),
            ("Server", server),
            ("Folder", Some(session.cwd.display().to_string())),
            ("Model", Some(format!("{} of {}", session.model_and_effort(), session.provider))),
            ("Mode", (session.mode == ModeKind::Plan).then(|| "plan".into())),
            ("Sandbox", Some(format!("{}, {network} network", session.sandbox))),
            ("Also writable", writable),
            ("Approvals", Some(session.approval_name().into())),
            ("Instructions", paths(&session.instruction_sources)),
            ("Tokens", tokens),
            ("Cost", session.cost()),
            ("Window", session.context_left()),
        ]
    })?;
    report(ui, "Status", columns(rows.into_iter().filter_map(|(name, value)| Some((name, value?)))));
    Ok(())
}

pub(super) async fn mcp_servers(ui: &Ui, _: String) -> Outcome {
    let (thread_id, detail) = (Some(ui.thread()?), McpServerStatusDetail::ToolsAndAuthOnly);
    let servers = ui.request(ListMcpServerStatusParams { thread_id, detail, ..Default::default() }).await?.data;
    let row = |server: &McpServerStatus| {
        let state = match server.runtime_status {
            McpServerConnectionStatus::Connected => {
                let names: Vec<&str> = server.tools.keys().map(String::as_str).collect();
                format!("{}: {}", amounts::count(names.len(), "tool"), names.join(", "))
            }
            McpServerConnectionStatus::AuthenticationRequired => format!("needs `latigo mcp login {}`", server.name),
            McpServerConnectionStatus::Failed => format!("failed: {}", server.tools_error.as_deref().unwrap_or("")),
            McpServerConnectionStatus::Disabled => "switched off".into(),
        };
        (server.name.clone(), state)
    };
    match servers.is_empty() {
        true => ui.note("There are no MCP servers. `latigo mcp add` sets one up."),
        false => report(ui, "MCP servers", columns(servers.iter().map(row))),
    }
    Ok(())
}

pub(super) async fn skills(ui: &Ui, _: String) -> Outcome {
    let (skills, problems) = usable_skills(ui).await?;
    for problem in problems {
        ui.app().transcript.warn(problem.message);
    }
    if skills.is_empty() {
        ui.note("There are no skills. Each is a folder with a SKILL.md, such as .agents/skills/deploy.");
        return Ok(());
    }
    let choices = skills.into_iter().map(|skill| Choice::new(skill.name.clone(), skill.name).detail(skill.description));
    if let Some(name) = ui.pick(Picker::new("Use which skill?", choices).searchable(), Arrival::Expected).await {
        ui.app().composer.editor.press(&Key::Paste(format!("${name} ")));
    }
    Ok(())
}

pub(super) async fn usable_skills(ui: &Ui) -> Result<(Vec<SkillMetadata>, Vec<FileProblem>), Error> {
    let mut listed = ui.request(SkillsListParams { cwds: vec![ui.session(|session| session.cwd.clone())?] }).await?;
    let (mut skills, problems) = listed.data.pop().map(|entry| (entry.skills, entry.errors)).unwrap_or_default();
    skills.retain(|skill| skill.enabled);
    skills.sort_by(|one, other| one.name.cmp(&other.name));
    skills.dedup_by(|one, other| one.name == other.name);
    Ok((skills, problems))
}

pub(super) async fn terminals(ui: &Ui, _: String) -> Outcome {
    let thread_id = ui.thread()?;
    let terminals = ui.request(TerminalsListParams { thread_id }).await?.data;
    if terminals.is_empty() {
        ui.note("The agent has left nothing running.");
        return Ok(());
    }
    let choices = terminals.into_iter().map(|terminal| Choice::new(terminal.process_id, script_of(&terminal.command)));
    let picker = Picker::new("Still running", choices).hint("Enter ends it · Esc backs out");
    if let Some(process_id) = ui.pick(picker, Arrival::Expected).await {
        ui.request(TerminalsTerminateParams { thread_id, process_id }).await?;
        ui.note("It has ended.");
    }
    Ok(())
}

pub(super) fn report(ui: &Ui, title: &'static str, body: Vec<Para>) {
    ui.print(indented("· ".dim(), [Para::of(title.bold())].into_iter().chain(body)));
}
