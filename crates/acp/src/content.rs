//! A user's message, from ACP's content blocks and back.

use agent_client_protocol_schema::v1::{ContentBlock, EmbeddedResourceResource, ImageContent, ResourceLink};
use latigo_protocol::{UserInput, jsonrpc::RpcError};
use url::Url;

pub(crate) fn input(block: ContentBlock) -> Result<UserInput, RpcError> {
    let image = |kind: &str, data: &str| UserInput::Image { url: format!("data:{kind};base64,{data}") };
    Ok(match block {
        ContentBlock::Text(text) => UserInput::text(text.text),
        ContentBlock::Image(content) => image(&content.mime_type, &content.data),
        ContentBlock::ResourceLink(link) => UserInput::Mention { name: link.name, path: location(link.uri) },
        ContentBlock::Resource(embedded) => match embedded.resource {
            EmbeddedResourceResource::TextResourceContents(file) => {
                UserInput::text(format!("<attachment from={:?}>\n{}\n</attachment>", location(file.uri), file.text))
            }
            EmbeddedResourceResource::BlobResourceContents(file) => match file.mime_type {
                Some(kind) if kind.starts_with("image/") => image(&kind, &file.blob),
                _ => UserInput::Mention { name: "The attached binary file".into(), path: location(file.uri) },
            },
            _ => return Err(RpcError::invalid_params("a resource must be text or a blob")),
        },
        _ => return Err(RpcError::invalid_params("a prompt may hold text, images and resources, but no audio")),
    })
}

pub(crate) fn block(input: &UserInput) -> ContentBlock {
    let link = |name: &str, place: &str| {
        ContentBlock::ResourceLink(ResourceLink::new(
            name,
            Url::from_file_path(place).map_or(place.into(), String::from),
        ))
    };
    match input {
        UserInput::Text { text, .. } => text.as_str().into(),
        UserInput::Image { url } => match url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
            Some((kind, data)) => ContentBlock::Image(ImageContent::new(data, kind)),
            None => link("image", url),
        },
        UserInput::LocalImage { path } => link("image", &path.to_string_lossy()),
        UserInput::Skill { name, path } => link(name, &path.to_string_lossy()),
        UserInput::Mention { name, path } => link(name, path),
    }
}

/// A file's URL as the path that a command would take, with the lines that the URL points to.
fn location(uri: String) -> String {
    let as_path = |url: Url| {
        let lines = url.fragment().map(|lines| format!("#{lines}")).unwrap_or_default();
        Some(format!("{}{lines}", url.to_file_path().ok()?.display()))
    };
    Url::parse(&uri).ok().filter(|url| url.scheme() == "file").and_then(as_path).unwrap_or(uri)
}
