//! One reading of a request, for all three wire formats.

use latigo_testkit::{Request, Value, Wire};

pub(super) trait Reading {
    /// What a request tells the model after the briefing, one line for each thing. Panics if the service would refuse it.
    fn history(self, request: &Request) -> Vec<String>;
    fn output_schema(self, request: &Request) -> &Value;
}

impl Reading for Wire {
    fn history(self, request: &Request) -> Vec<String> {
        let lines: Vec<String> = match self {
            Self::Responses => request.input().iter().flat_map(responses_lines).collect(),
            Self::Chat => list(&request.body["messages"])[1..].iter().flat_map(chat_lines).collect(),
            Self::Anthropic => {
                let messages = list(&request.body["messages"]);
                let roles = ["user", "assistant"].into_iter().cycle();
                assert!(
                    messages.len() % 2 == 1
                        && messages.iter().zip(roles).all(|(message, role)| message["role"] == role)
                );
                messages.iter().flat_map(|message| content_lines(text(&message["role"]), &message["content"])).collect()
            }
        };
        lines.into_iter().filter(|line| !line.starts_with("user: <environment>")).collect()
    }

    fn output_schema(self, request: &Request) -> &Value {
        match self {
            Self::Responses => &request.body["text"]["format"]["schema"],
            Self::Chat => &request.body["response_format"]["json_schema"]["schema"],
            Self::Anthropic => &request.body["output_config"]["format"]["schema"],
        }
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn call_line(name: &Value, arguments: &Value) -> String {
    let parsed = arguments.as_str().map_or(arguments.clone(), |json| serde_json::from_str(json).unwrap());
    assert!(parsed.is_object(), "{parsed}");
    format!("call {} {parsed}", text(name))
}

/// The last line of a tool's output, which for a command is what it printed; then its images.
fn output_lines(content: &Value) -> Vec<String> {
    let (images, texts): (Vec<_>, Vec<_>) =
        content_lines("", content).into_iter().partition(|line| line.starts_with("image "));
    let last = texts.concat().trim_start_matches(": ").replace("[image]", "").lines().last().map(str::to_owned);
    [format!("output {}", last.unwrap_or_default())].into_iter().chain(images).collect()
}

fn content_lines(role: &str, content: &Value) -> Vec<String> {
    let block = |block: &Value| match text(&block["type"]) {
        "thinking" => vec![format!("thought {}", text(&block["signature"]).trim_start_matches("sealed "))],
        "tool_use" => vec![call_line(&block["name"], &block["input"])],
        "tool_result" => output_lines(&block["content"]),
        "input_image" => vec![format!("image {}", text(&block["image_url"]))],
        "image_url" => vec![format!("image {}", text(&block["image_url"]["url"]))],
        "image" => vec![format!(
            "image data:{};base64,{}",
            text(&block["source"]["media_type"]),
            text(&block["source"]["data"])
        )],
        _ => content_lines(role, &block["text"]),
    };
    content
        .as_str()
        .map_or_else(|| list(content).iter().flat_map(block).collect(), |text| vec![format!("{role}: {text}")])
}

fn responses_lines(item: &Value) -> Vec<String> {
    match text(&item["type"]) {
        "reasoning" => vec![format!("thought {}", text(&item["encrypted_content"]).trim_start_matches("sealed "))],
        "function_call" => vec![call_line(&item["name"], &item["arguments"])],
        "function_call_output" => output_lines(&item["output"]),
        _ => content_lines(text(&item["role"]), &item["content"]),
    }
}

fn chat_lines(message: &Value) -> Vec<String> {
    let role = text(&message["role"]);
    assert!(
        matches!(role, "user" | "assistant" | "tool") && (role == "user" || !message["content"].is_array()),
        "{message}"
    );
    if role == "tool" {
        return output_lines(&message["content"]);
    }
    let thought = message["reasoning_content"].as_str().map(|text| format!("thought {text}"));
    let calls = list(&message["tool_calls"])
        .iter()
        .map(|call| call_line(&call["function"]["name"], &call["function"]["arguments"]));
    thought.into_iter().chain(content_lines(role, &message["content"])).chain(calls).collect()
}
