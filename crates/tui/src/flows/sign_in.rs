//! The first run: getting a model to talk to.

use latigo_protocol::*;
use tokio::sync::oneshot;

use super::{Outcome, Ui};
use crate::{
    Ending, Error,
    dialog::{Arrival, Choice, Field, Picker},
    terminal::Key,
    text::Para,
};

/// What `model/list` gives for a local server that does not answer.
const NO_MODEL: &str = "default";

#[derive(Clone, Copy, PartialEq)]
enum Way {
    ChatGpt,
    ApiKey,
    OtherProvider,
    Demo,
}

/// With no key of any provider at hand, the server falls back on OpenAI.
pub(super) async fn is_needed(ui: &Ui) -> Result<bool, Error> {
    let GetAccountResponse { account, requires_openai_auth } = ui.request(GetAccountParams::default()).await?;
    Ok(requires_openai_auth && account.is_none())
}

/// Asks until there is a model, or the user chooses an ending.
pub(super) async fn first_run(ui: &Ui) -> Result<Option<Ending>, Error> {
    let mut arrival = Arrival::Unbidden;
    loop {
        let others = [
            Choice::new(Way::OtherProvider, "Use another provider").detail("Anthropic, Gemini, Ollama and more"),
            Choice::new(Way::Demo, "Try the demo").detail("A scripted model in a scratch folder; needs no key"),
        ];
        let picker =
            Picker::new("Welcome. Which model should do the work?", ways_to_openai().into_iter().chain(others));
        match ui.pick(picker.hint("Enter picks · Esc quits"), arrival).await {
            None => return Ok(Some(Ending::Quit)),
            Some(Way::Demo) => return Ok(Some(Ending::WantsDemo)),
            Some(way) => match go(ui, way).await {
                Ok(true) => return Ok(None),
                Ok(false) => {}
                Err(error) => ui.app().transcript.fail(error),
            },
        }
        arrival = Arrival::Expected;
    }
}

pub(super) async fn log_in(ui: &Ui, _: String) -> Outcome {
    match ui.pick(Picker::new("Sign in to OpenAI", ways_to_openai()), Arrival::Expected).await {
        Some(way) => go(ui, way).await.map(drop),
        None => Ok(()),
    }
}

fn ways_to_openai() -> [Choice<Way>; 2] {
    [
        Choice::new(Way::ChatGpt, "Continue with ChatGPT").detail("Uses your Plus or Pro plan"),
        Choice::new(Way::ApiKey, "Enter an OpenAI API key"),
    ]
}

/// Returns whether there is a model now.
async fn go(ui: &Ui, way: Way) -> Result<bool, Error> {
    match way {
        Way::ChatGpt => with_chatgpt(ui).await,
        Way::ApiKey => with_key(ui).await,
        Way::OtherProvider => with_other_provider(ui).await,
        Way::Demo => Ok(false),
    }
}

async fn with_key(ui: &Ui) -> Result<bool, Error> {
    let key = ui.fill(Field::new("Paste your OpenAI API key").secret(), Arrival::Expected).await;
    let Some(key) = key.filter(|key| !key.is_empty()) else { return Ok(false) };
    ui.request(LoginAccountParams::ApiKey { api_key: Secret(key) }).await?;
    ui.note("The key is stored. `latigo logout` removes it.");
    Ok(true)
}

async fn with_chatgpt(ui: &Ui) -> Result<bool, Error> {
    let (waiter, completed) = oneshot::channel();
    ui.app().sign_in = Some(waiter);
    let LoginAccountResponse::Chatgpt { login_id, auth_url } = ui.request(LoginAccountParams::Chatgpt).await? else {
        return Ok(true);
    };
    ui.browse(&auth_url);
    let elsewhere = "Open the address above. If your browser is not on the machine where the agent runs, \
                     use `latigo login --no-browser` there instead.";
    let picker = Picker::new("Waiting for the browser", [Choice::new((), "Cancel").on(Key::Esc)]);
    tokio::select! {
        Ok(outcome) = completed => match outcome.success {
            true => ui.note("You are signed in. See and limit the use at https://chatgpt.com/settings/usage"),
            false => return Err(Error::SignIn(outcome.error.unwrap_or_default())),
        },
        _ = ui.pick(picker.about([Para::of(elsewhere)]), Arrival::Expected) => {
            return ui.request(CancelLoginAccountParams { login_id }).await.map(|_| false);
        }
    }
    Ok(true)
}

async fn with_other_provider(ui: &Ui) -> Result<bool, Error> {
    let providers = ui.request(ModelProviderListParams {}).await?.data;
    let choices = providers.into_iter().filter_map(|provider| {
        let ProviderSettings::CustomGateway { auth } = &provider.settings else { return None };
        let variable =
            if let GatewayAuth::EnvironmentVariable { env_key } = auth { Some(env_key.clone()) } else { None };
        let detail = variable.clone().or(provider.base_url.clone()).unwrap_or_default();
        let name = provider.name.clone();
        Some(Choice::new((provider, variable), name).detail(detail))
    });
    let Some((provider, variable)) = ui.pick(Picker::new("Which provider?", choices), Arrival::Expected).await else {
        return Ok(false);
    };
    let ModelProviderSummary { id, name, base_url, .. } = provider;
    let mut models = ui.request(ModelListParams { model_provider: Some(id.clone()), ..Default::default() }).await?.data;
    // The server lists a provider's usual model even if it could not ask.
    let has_answered = models.len() > 1 || variable.is_none() && models.iter().any(|model| model.model != NO_MODEL);
    if !has_answered {
        ui.app().transcript.warn(match variable {
            Some(variable) => {
                format!("{name} takes its key from the environment. Quit, `export {variable}=…`, and start again.")
            }
            None => {
                format!("{name} lists no model at {}. Start it, load one, and try again.", base_url.unwrap_or_default())
            }
        });
        return Ok(false);
    }
    let choices = models.drain(..).map(|model| Choice::new(model.model.clone(), model.model));
    let Some(model) = ui.pick(Picker::new("Which model?", choices).searchable(), Arrival::Expected).await else {
        return Ok(false);
    };
    let edit = |(key, value): (&str, String)| ConfigEdit {
        key_path: key.into(),
        value: value.into(),
        merge_strategy: MergeStrategy::Replace,
    };
    let edits = [("model_provider", id), ("model", model)].map(edit).into();
    let written = ui.request(ConfigBatchWriteParams { edits, file_path: None, expected_version: None }).await?;
    ui.note(format!("Your choice is saved in {}.", written.file_path.display()));
    Ok(true)
}
