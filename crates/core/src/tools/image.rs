//! `view_image`: showing the model a picture that the sandbox would let a command read.

use std::path::PathBuf;

use latigo_protocol::{
    ThreadItem,
    context::{Part, ToolCall},
};
use latigo_tools::image;
use serde::Deserialize;

use super::{Outcome, ToolResult, arguments, rejected};
use crate::{blocking, turn::Agent};

pub(super) async fn view_image(agent: &Agent, call: &ToolCall) -> ToolResult {
    #[derive(Deserialize)]
    struct Arguments {
        path: PathBuf,
    }
    let workspace = agent.workspace();
    let path = workspace.cwd.join(arguments::<Arguments>(call)?.path);
    let item = ThreadItem::ImageView { id: call.id.clone(), path: path.clone() };
    let url = blocking(move || {
        let rules = workspace.confinement.as_ref().map(|confinement| confinement.rules());
        image::data_url(&path, rules.as_ref())
            .map_err(|error| rejected(format_args!("Cannot view {}: {error}", path.display())))
    });
    let outcome = Outcome { for_model: vec![Part::Image(url.await?)], item: Some(item.clone()), ..Outcome::default() };
    agent.recorder.start(item);
    Ok(outcome)
}
