//! Finding and opening threads.

use std::{cell::RefCell, mem, path::PathBuf, rc::Rc};

use latigo_protocol::*;
use tokio::sync::mpsc;

use super::{Outcome, Ui};
use crate::{
    Error, Which,
    app::Session,
    composer::{Draft, Image},
    dialog::{Arrival, Choice, Field, Picker},
    terminal::Key,
    text::{Para, Stylize, amounts},
};

const REPLAYED_TURNS: u32 = 20;
const LISTED: u32 = 200;

pub(super) enum Target {
    New(ThreadChoices),
    Resume(ThreadId, ThreadChoices),
    /// With the first turn to leave out.
    Fork(ThreadId, Option<TurnId>, ThreadChoices),
}

pub(super) async fn new(ui: &Ui, _: String) -> Outcome {
    open(ui, Target::New(same_again(ui)?)).await
}

pub(super) async fn resume(ui: &Ui, _: String) -> Outcome {
    let Some(id) = find(ui, Which::Picked { in_any_folder: false }).await? else { return Ok(()) };
    // It keeps its own settings. The overrides may hold credentials, which are not stored with it.
    let config = ui.peek().options.choices.config.clone();
    open(ui, Target::Resume(id, ThreadChoices { config, ..ThreadChoices::default() })).await
}

pub(super) async fn fork(ui: &Ui, _: String) -> Outcome {
    open(ui, Target::Fork(ui.thread()?, None, same_again(ui)?)).await
}

/// Goes on from before an earlier message, in a fork, so that nothing is erased.
pub(super) async fn back(ui: &Ui, _: String) -> Outcome {
    let thread_id = ui.thread()?;
    let limit = Some(LISTED);
    let sort_direction = Some(SortDirection::Desc);
    let items_view = Some(ItemsView::Summary);
    let turns =
        ui.request(ThreadTurnsListParams { thread_id, cursor: None, limit, sort_direction, items_view }).await?;
    let choices = turns.data.into_iter().filter_map(|turn| {
        let message = turn.items.into_iter().find(|item| matches!(item, ThreadItem::UserMessage { .. }))?;
        let text = message.message_text()?;
        Some(Choice::new((turn.id, draft_of(message)), text))
    });
    let picker = Picker::new("Go back to which message? Files stay as they are.", choices).searchable();
    let Some((turn, draft)) = ui.pick(picker, Arrival::Expected).await else { return Ok(()) };
    open(ui, Target::Fork(thread_id, Some(turn), same_again(ui)?)).await?;
    ui.app().composer.restore(draft);
    Ok(())
}

pub(super) async fn rename(ui: &Ui, mut name: String) -> Outcome {
    if name.is_empty() {
        let field =
            Field::new("Name this thread").holding(ui.session(|session| session.name.clone())?.unwrap_or_default());
        name = ui.fill(field, Arrival::Expected).await.unwrap_or_default();
    }
    if !name.is_empty() {
        ui.request(ThreadSetNameParams { thread_id: ui.thread()?, name: name.clone() }).await?;
        ui.note(format!("This thread is now called {name}."));
    }
    Ok(())
}

/// Makes `target` the open thread. If that fails, the one that was open stays so.
pub(super) async fn open(ui: &Ui, target: Target) -> Outcome {
    ui.app().held_events.get_or_insert_default();
    let verb = match target {
        Target::New(_) => "New thread",
        Target::Resume(..) => "Resumed",
        Target::Fork(..) => "Forked",
    };
    let fetched = fetch(ui, target).await;
    let mut app = ui.app();
    let outcome = fetched.map(|(session, mut turns)| {
        let name = session.name.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
        app.transcript.close_all();
        app.transcript.agents = Default::default();
        app.transcript.cwd = session.cwd.clone();
        app.transcript.add([Para::of(format!("{verb}{name} in {}", session.cwd.display()).dim())]);
        turns.data.reverse();
        app.transcript.replay(turns.data, turns.next_cursor.is_some());
        app.questions.drain().for_each(|(_, question)| question.abort());
        if let Some(left) = app.session.replace(session) {
            app.start(async move |ui| leave(ui, left).await);
        }
    });
    mem::take(&mut app.held_events).into_iter().flatten().for_each(|event| app.hear(event));
    outcome
}

/// The thread, and its last turns, newest first.
async fn fetch(ui: &Ui, target: Target) -> Result<(Session, Page<Turn>), Error> {
    let (thread_id, choices) = match target {
        Target::New(choices) => {
            let opened = ui.request(ThreadStartParams { choices, ..ThreadStartParams::default() }).await?;
            let mut session = Session::new(opened);
            session.is_blank = true;
            return Ok((session, Page::whole(Vec::new())));
        }
        Target::Resume(id, choices) => (id, choices),
        Target::Fork(thread_id, before_turn_id, choices) => {
            let start = ThreadStartParams { choices, ..ThreadStartParams::default() };
            let params = ThreadForkParams { thread_id, last_turn_id: None, before_turn_id, exclude_turns: true, start };
            (ui.request(params).await?.thread.id, ThreadChoices::default())
        }
    };
    let limit = Some(REPLAYED_TURNS);
    let sort_direction = Some(SortDirection::Desc);
    let items_view = Some(ItemsView::Full);
    let initial_turns_page = Some(InitialTurnsPage { limit, sort_direction, items_view });
    let resumed =
        ui.request(ThreadResumeParams { thread_id, exclude_turns: true, initial_turns_page, choices }).await?;
    let turns = resumed.initial_turns_page.unwrap_or_else(|| Page::whole(Vec::new()));
    let mut session = Session::new(resumed.opened);
    session.mode = resumed.collaboration_mode.map(|mode| mode.mode).unwrap_or_default();
    if let Some(running) = turns.data.first().filter(|turn| turn.status == TurnStatus::InProgress) {
        session.begin_turn(running.started_at.map(amounts::since).unwrap_or_default());
    }
    Ok((session, turns))
}

async fn leave(ui: &Ui, Session { id: thread_id, is_blank, .. }: Session) -> Outcome {
    match is_blank {
        true => ui.request(ThreadDeleteParams { thread_id }).await.map(drop),
        false => ui.request(ThreadUnsubscribeParams { thread_id }).await.map(drop),
    }
}

/// The choices that give another thread the settings of the open one.
fn same_again(ui: &Ui) -> Result<ThreadChoices, Error> {
    let mut config = ui.peek().options.choices.config.clone();
    ui.session(|session| {
        config.extend(session.effort.clone().map(|effort| ("model_reasoning_effort".into(), effort.into())));
        if let SandboxPolicy::WorkspaceWrite(workspace) = &session.sandbox {
            config.insert("sandbox_workspace_write.writable_roots".into(), serde_json::json!(workspace.writable_roots));
        }
        ThreadChoices {
            model: Some(session.model.clone()),
            model_provider: Some(session.provider.clone()),
            cwd: Some(session.cwd.clone()),
            approval_policy: Some(session.approval_policy),
            sandbox: session.sandbox.to_string().parse().ok(),
            config,
            ..ThreadChoices::default()
        }
    })
}

/// Where the user is working. The server resolves a relative path.
pub(super) fn folder(ui: &Ui) -> PathBuf {
    let open = ui.session(|session| session.cwd.clone()).ok();
    open.or_else(|| ui.peek().options.choices.cwd.clone()).unwrap_or(".".into())
}

/// `None` if the user backed out.
pub(super) async fn find(ui: &Ui, which: Which) -> Result<Option<ThreadId>, Error> {
    match which {
        Which::Id(id) => Ok(Some(id)),
        Which::Last { in_any_folder } => {
            Ok(Some(list(ui, in_any_folder, "").await?.first().ok_or(Error::NoLastThread { in_any_folder })?.id))
        }
        Which::Picked { in_any_folder } => pick(ui, in_any_folder).await,
    }
}

async fn pick(ui: &Ui, mut in_any_folder: bool) -> Result<Option<ThreadId>, Error> {
    let title = |in_any_folder| if in_any_folder { "Threads in every folder" } else { "Threads in this folder" };
    let choices = |threads: Vec<Thread>, in_any_folder: bool| {
        let choice = |thread: Thread| {
            let label = thread.name.unwrap_or(thread.preview);
            let state = if let ThreadStatus::Active { .. } = thread.status {
                "running".into()
            } else {
                amounts::age(thread.updated_at)
            };
            let place = if in_any_folder { format!(" in {}", thread.cwd.display()) } else { String::new() };
            Choice::new(thread.id, label).detail(state + &place)
        };
        threads.into_iter().map(choice).collect::<Vec<_>>()
    };
    let (listener, mut keys) = mpsc::unbounded_channel();
    let picker = Picker::new(title(in_any_folder), choices(list(ui, in_any_folder, "").await?, in_any_folder));
    let picker = picker.searched_by(listener).hint("Enter opens · Tab: this folder or all · Esc backs out");
    let picker = Rc::new(RefCell::new(picker));
    let searches = async {
        while let Some(key) = keys.recv().await {
            in_any_folder ^= key == Key::Tab;
            if keys.is_empty() {
                let wanted = picker.borrow().search_text().to_owned();
                let found = list(ui, in_any_folder, &wanted).await?;
                picker.borrow_mut().refill(title(in_any_folder), choices(found, in_any_folder));
                ui.redraw();
            }
        }
        Outcome::Ok(())
    };
    tokio::select! {
        () = ui.show(picker.clone(), Arrival::Expected) => {}
        failed = searches => failed?,
    }
    Ok(picker.borrow_mut().take_picked())
}

/// The latest first, without the open one and those in which nothing was said.
async fn list(ui: &Ui, in_any_folder: bool, wanted: &str) -> Result<Vec<Thread>, Error> {
    let params = ThreadListParams {
        limit: Some(LISTED),
        sort_key: Some(ThreadSortKey::UpdatedAt),
        cwd: (!in_any_folder).then(|| CwdFilter::One(folder(ui))),
        search_term: (!wanted.is_empty()).then(|| wanted.into()),
        excluded_thread_ids: Vec::from_iter(ui.thread()),
        ..ThreadListParams::default()
    };
    let mut threads = ui.request(params).await?.data;
    threads.retain(|thread| thread.name.is_some() || !thread.preview.is_empty());
    Ok(threads)
}

fn draft_of(message: ThreadItem) -> Draft {
    let text = message.message_text().unwrap_or_default();
    let content = if let ThreadItem::UserMessage { content, .. } = message { content } else { Vec::new() };
    let images = content.into_iter().filter_map(|input| match input {
        UserInput::Image { url } => Some(Image { name: "from before".into(), url }),
        _ => None,
    });
    Draft { images: images.collect(), ..Draft::message(text) }
}
