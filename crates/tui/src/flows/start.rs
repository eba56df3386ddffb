//! From the connection to the first thread, and the parting.

use latigo_protocol::*;
use latigo_words::in_full;

use super::{Outcome, Ui, sign_in, threads};
use crate::{
    Ending, Error, Opening,
    dialog::{Arrival, Choice, Picker},
    terminal::Key,
    text::{Fit, Para, Stylize},
};

pub(crate) async fn begin(ui: &Ui) -> Outcome {
    if let Some(ending) = open_first_thread(ui).await.transpose() {
        ui.app().end(ending);
    }
    Ok(())
}

/// Returns an ending if the user has chosen one instead.
async fn open_first_thread(ui: &Ui) -> Result<Option<Ending>, Error> {
    let options = ui.peek().options.clone();
    let (opening, mut choices) = (options.opening, options.choices);
    let is_demo = options.demo_notice.is_some();
    if !is_demo && !settle_trust(ui, TrustListParams { cwd: choices.cwd.clone() }).await? {
        return Ok(Some(Ending::Quit));
    }
    match opening {
        Opening::New => {
            let config = ui.request(ConfigReadParams { cwd: Some(threads::folder(ui)), include_layers: false }).await?;
            let is_set = |key: &str| config.config.get(key).or(choices.config.get(key)).is_some_and(|it| !it.is_null());
            let has_provider = choices.model_provider.is_some() || choices.config.contains_key("model_provider");
            if !has_provider
                && sign_in::is_needed(ui).await?
                && let Some(ending) = sign_in::first_run(ui).await?
            {
                return Ok(Some(ending));
            }
            // A server elsewhere has read its config without the profile, which may well name a narrower sandbox.
            let may_be_in_profile = options.remote.is_some() && choices.config.contains_key("profile");
            if !is_set("sandbox_mode") && !is_set("default_permissions") && !may_be_in_profile {
                choices.sandbox.get_or_insert(SandboxMode::WorkspaceWrite);
            }
            threads::open(ui, threads::Target::New(choices)).await?;
            if !is_demo {
                ui.app().start(warn_outside_repository);
            }
        }
        Opening::Resume(which) | Opening::Fork(which) => {
            let Some(id) = threads::find(ui, which).await? else { return Ok(Some(Ending::Quit)) };
            let target = match opening {
                Opening::Fork(_) => threads::Target::Fork(id, None, choices),
                _ => threads::Target::Resume(id, choices),
            };
            threads::open(ui, target).await?;
        }
    }
    if let SandboxPolicy::WorkspaceWrite(mut workspace) = ui.session(|session| session.sandbox.clone())?
        && !options.extra_roots.is_empty()
    {
        workspace.writable_roots.extend(options.extra_roots);
        let sandbox_policy = Some(SandboxPolicy::WorkspaceWrite(workspace));
        super::settings::change(ui, SettingsOverrides { sandbox_policy, ..SettingsOverrides::default() }).await?;
    }
    Ok(None)
}

async fn warn_outside_repository(ui: &Ui) -> Outcome {
    let (cwd, may_write) = ui.session(|it| (it.cwd.clone(), !matches!(it.sandbox, SandboxPolicy::ReadOnly { .. })))?;
    if may_write && !ui.client().ok_or(Error::NoThread)?.is_in_repository(&cwd).await? {
        let risk = "This folder is in no git repository, so only /undo can put back what the agent changes.";
        ui.app().transcript.warn(format!("{risk} /permissions can make it ask first."));
    }
    Ok(())
}

/// Shows a project's own settings, and asks whether they may take effect. Returns whether to go on.
async fn settle_trust(ui: &Ui, params: TrustListParams) -> Result<bool, Error> {
    let untrusted = match ui.request(params).await {
        // Another make of server has its own way to trust.
        Err(Error::Refused(refusal)) if refusal.code == jsonrpc::RpcError::unknown_method("").code => return Ok(true),
        listed => listed?.untrusted,
    };
    if untrusted.is_empty() {
        return Ok(true);
    }
    let shown = untrusted.iter().flat_map(|folder| &folder.files).flat_map(|file| {
        let text = Para::of(in_full(file.text.trim_end())).fit(Fit::Exact).beside("│ ".dim());
        [Para::default(), Para::of(in_full(&file.path.to_string_lossy()).cyan()).fit(Fit::Exact), text]
    });
    let risk = Para::of("They can run commands, widen the sandbox or send your key elsewhere.");
    let choices = [
        Choice::new(Some(false), "No, go on without them").on(Key::Char('n')),
        Choice::new(Some(true), "Yes, until they change").on(Key::Char('y')),
        Choice::new(None, "Quit").on(Key::Esc),
    ];
    let picker = Picker::new("Trust this project's own settings?", choices).about([risk]).about(shown);
    let Some(is_trusted) = ui.pick(picker, Arrival::Unbidden).await.flatten() else { return Ok(false) };
    for UntrustedFolder { path, digest, .. } in untrusted.into_iter().filter(|_| is_trusted) {
        ui.request(TrustGrantParams { path, digest }).await?;
    }
    Ok(true)
}

/// Leaves no blank thread behind, and hangs up.
pub(crate) async fn part(ui: &Ui) {
    let blank = ui.session(|session| session.is_blank.then_some(session.id)).ok().flatten();
    let Some(client) = ui.client() else { return };
    if let Some(thread_id) = blank {
        client.request(ThreadDeleteParams { thread_id }).await.ok();
    }
    client.close().await;
}
