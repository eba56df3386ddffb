//! Logs on stderr, and traces over OTLP. With neither asked for, no subscriber is installed and a span costs one load.

mod export;
mod layer;
mod otlp;
mod settings;

use std::io;

use latigo_core::{Host, spans};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Layer, Registry, filter::Targets, fmt, prelude::*};

pub(crate) use self::export::Exporter;
use self::{layer::SpanLayer, settings::Settings};
use crate::printable;

type BoxedLayer = Box<dyn Layer<Registry> + Send + Sync>;

/// `host` has the command line's overrides. A mistake in these settings is no reason to refuse the work, so it only
/// gets a warning.
pub(crate) fn start(host: &Host) -> Option<Exporter> {
    let mut layers = Vec::from_iter(log_layer(host));
    let settings = Settings::read(host).unwrap_or_else(|error| {
        warn(format_args!("no traces are sent: {error}"));
        None
    });
    let exporter = settings.map(|settings| {
        let content = settings.content_target.map(|target| (target, LevelFilter::TRACE));
        let filter = Targets::new().with_target(spans::TARGET, LevelFilter::INFO).with_targets(content);
        let parent = settings.parent;
        let (exporter, queue) = Exporter::start(settings);
        layers.push(SpanLayer { queue, parent }.with_filter(filter).boxed());
        exporter
    });
    if !layers.is_empty() {
        tracing_subscriber::registry().with(layers).init();
    }
    exporter
}

fn log_layer(host: &Host) -> Option<BoxedLayer> {
    let filter = host.variable("RUST_LOG")?.parse::<Targets>();
    let filter = filter.inspect_err(|error| warn(format_args!("RUST_LOG is ignored: {error}"))).ok()?;
    // Logs get pasted into bug reports, so no level brings the conversation into them.
    let filter = filter.with_targets([spans::CONTENT, spans::PROMPTS].map(|target| (target, LevelFilter::OFF)));
    let layer = fmt::layer().with_writer(io::stderr);
    let is_json = host.variable("LOG_FORMAT").is_some_and(|format| format.eq_ignore_ascii_case("json"));
    Some(if is_json { layer.json().with_filter(filter).boxed() } else { layer.with_filter(filter).boxed() })
}

fn warn(message: std::fmt::Arguments<'_>) {
    eprintln!("warning: {}", printable(&message.to_string()));
}
