//! Changing the open thread's model, permissions and mode.

use latigo_protocol::*;

use super::{Outcome, Ui};
use crate::{
    composer::Draft,
    dialog::{Arrival, Choice, Picker},
    terminal::Key,
    text::Para,
};

const IN_USE: &str = "in use";

struct Preset {
    label: &'static str,
    detail: &'static str,
    profile: &'static str,
    policy: ApprovalPolicy,
}

static PRESETS: [Preset; 4] = [
    Preset {
        label: "Read only",
        detail: "Asks before it writes or uses the network",
        profile: ":read-only",
        policy: ApprovalPolicy::OnRequest,
    },
    Preset {
        label: "Ask first",
        detail: "Asks before anything that is not a plain read",
        profile: ":workspace",
        policy: ApprovalPolicy::Untrusted,
    },
    Preset {
        label: "Workspace",
        detail: "Works in this folder, and asks to go beyond it",
        profile: ":workspace",
        policy: ApprovalPolicy::OnRequest,
    },
    Preset {
        label: "Full access",
        detail: "No sandbox, and no questions",
        profile: ":danger-full-access",
        policy: ApprovalPolicy::Never,
    },
];

pub(super) async fn change(ui: &Ui, overrides: SettingsOverrides) -> Outcome {
    ui.request(ThreadSettingsUpdateParams { thread_id: ui.thread()?, overrides }).await.map(drop)
}

pub(super) async fn model(ui: &Ui, name: String) -> Outcome {
    let chosen = if name.is_empty() { pick_model(ui).await? } else { Some((name, None)) };
    let Some((model, effort)) = chosen else { return Ok(()) };
    let note = format!("The model is now {model}{}.", effort.as_ref().map(|it| format!(" {it}")).unwrap_or_default());
    change(ui, SettingsOverrides { model: Some(model), effort, ..SettingsOverrides::default() }).await?;
    ui.note(note);
    Ok(())
}

/// A model, and its effort if it has a choice of them.
async fn pick_model(ui: &Ui) -> Result<Option<(String, Option<String>)>, crate::Error> {
    let (provider, current, effort) = ui.session(|it| (it.provider.clone(), it.model.clone(), it.effort.clone()))?;
    let models = ui.request(ModelListParams { model_provider: Some(provider.clone()), ..Default::default() }).await?;
    // One that was named by hand need not be in the list. To pick it changes nothing.
    let unlisted = models.data.iter().all(|model| model.model != current).then(|| Choice::new(None, &current));
    let listed = models.data.into_iter().map(|model| {
        let detail = if model.model == current { IN_USE.into() } else { model.description.clone() };
        let label = model.model.clone();
        Choice::new(Some(model), label).detail(detail)
    });
    let choices = unlisted.map(|choice| choice.detail(IN_USE)).into_iter().chain(listed);
    let picker = Picker::new(format!("Which model of {provider}?"), choices).searchable();
    let picker = picker.starting_at(|model| model.as_ref().is_none_or(|model| model.model == current));
    let picker = picker.hint("Enter picks · /model NAME takes any other");
    let Some(model) = ui.pick(picker, Arrival::Expected).await.flatten() else { return Ok(None) };
    if model.supported_reasoning_efforts.is_empty() {
        return Ok(Some((model.model, None)));
    }
    let usual = effort.filter(|_| model.model == current).unwrap_or(model.default_reasoning_effort);
    let choices = model
        .supported_reasoning_efforts
        .into_iter()
        .map(|option| Choice::new(option.reasoning_effort.clone(), option.reasoning_effort).detail(option.description));
    let picker = Picker::new("How long should it think?", choices).starting_at(|effort| *effort == usual);
    Ok(ui.pick(picker, Arrival::Expected).await.map(|effort| (model.model, Some(effort))))
}

pub(super) async fn permissions(ui: &Ui, _: String) -> Outcome {
    let current = ui.session(|session| (session.sandbox.to_string().parse().ok(), session.approval_policy))?;
    let choices = PRESETS.iter().map(|preset| Choice::new(preset, preset.label).detail(preset.detail));
    let picker = Picker::new("What may the agent do?", choices)
        .starting_at(|preset| (SandboxMode::from_profile(preset.profile), preset.policy) == current);
    let Some(preset) = ui.pick(picker, Arrival::Expected).await else { return Ok(()) };
    if preset.policy == ApprovalPolicy::Never {
        let risk = Para::of("The agent could then read your keys, use the network and change any file of yours.");
        let choices = [Choice::new(false, "No").on(Key::Char('n')), Choice::new(true, "Yes").on(Key::Char('y'))];
        if ui.pick(Picker::new("Give it full access?", choices).about([risk]), Arrival::Expected).await != Some(true) {
            return Ok(());
        }
    }
    let (permissions, approval_policy) = (Some(preset.profile.into()), Some(preset.policy));
    change(ui, SettingsOverrides { permissions, approval_policy, ..SettingsOverrides::default() }).await?;
    ui.note(format!("{}: {}.", preset.label, preset.detail.to_lowercase()));
    Ok(())
}

pub(super) async fn plan(ui: &Ui, task: String) -> Outcome {
    let is_planning = ui.session(|session| session.mode == ModeKind::Plan)?;
    let mode = if is_planning && task.is_empty() { ModeKind::Default } else { ModeKind::Plan };
    switch_and_send(ui, mode, task).await
}

pub(crate) async fn offer_to_carry_out(ui: &Ui) -> Outcome {
    let choices = [
        Choice::new(true, "Yes, leave plan mode and start").on(Key::Char('y')),
        Choice::new(false, "No, go on planning").on(Key::Char('n')),
    ];
    let picker = Picker::new("Carry out this plan?", choices).wary();
    let is_accepted = ui.pick(picker, Arrival::Unbidden).await == Some(true);
    if is_accepted { switch_and_send(ui, ModeKind::Default, "Carry out the plan.".into()).await } else { Ok(()) }
}

async fn switch_and_send(ui: &Ui, mode: ModeKind, message: String) -> Outcome {
    let (changed, draft) = (change(ui, mode.into()).await, Draft::message(message));
    if changed.is_ok() {
        ui.app().submit(draft)
    } else {
        ui.app().composer.restore(draft)
    }
    changed
}
