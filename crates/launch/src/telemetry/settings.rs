//! Where traces go, from `[otel]` and the standard `OTEL_*` variables.

use std::{collections::BTreeMap, time::Duration};

use latigo_core::{
    Host,
    config::{Config, OtelKeys, OtlpEncoding, OtlpHttpKeys, Overrides, TraceExporter},
    spans,
};
use latigo_net::Proxy;
use percent_encoding::percent_decode_str;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use super::otlp::Ids;

const LOCAL_COLLECTOR: &str = "http://localhost:4318";
const DEFAULT_DELAY: Duration = Duration::from_secs(5);

pub(super) struct Settings {
    pub(super) collector: Collector,
    pub(super) proxy: Option<Proxy>,
    pub(super) resource: BTreeMap<String, String>,
    /// How long a span may wait for others to be sent with.
    pub(super) delay: Duration,
    pub(super) timeout: Option<Duration>,
    /// The events whose text the user wants in the spans.
    pub(super) content_target: Option<&'static str>,
    /// The span that this process runs within.
    pub(super) parent: Option<Ids>,
}

/// All of it comes from the config or all from the environment, so that one's credentials never go to the other's URL.
pub(super) struct Collector {
    pub(super) url: Url,
    pub(super) encoding: OtlpEncoding,
    pub(super) headers: HeaderMap,
}

/// None of these quotes a URL or a header's value, which may be a credential.
#[derive(Debug, thiserror::Error)]
pub(super) enum SettingsError {
    #[error("Latigo exports over OTLP/HTTP only, not {0:.40}; name the collector's HTTP port, which is usually 4318")]
    Protocol(String),
    #[error("the collector's endpoint is not an http:// or https:// URL")]
    Endpoint,
    #[error("a header for the collector has a character that HTTP does not allow")]
    Header,
    #[error("{0} is not a list of NAME=VALUE with commas between")]
    Pairs(String),
    #[error("{0} is not a number of milliseconds")]
    Milliseconds(String),
}

/// A variable's name and value.
type Variable<'a> = (String, &'a str);

impl Settings {
    /// `None` if the user has not asked for traces.
    pub(super) fn read(host: &Host) -> Result<Option<Self>, SettingsError> {
        let is_true = |name| host.variable(name).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let is_wanted =
            host.variable("OTEL_TRACES_EXPORTER").map(|kinds| kinds.split(',').any(|kind| kind.trim() == "otlp"));
        if is_true("OTEL_SDK_DISABLED") || is_wanted == Some(false) {
            return Ok(None);
        }
        // With no folder named, no project has a say. A fault in the config is for the command itself to report.
        let Ok(config) = Config::inspect(host, None, &Overrides::default()) else { return Ok(None) };
        let OtelKeys { trace_exporter, environment, log_user_prompt, capture_content } = config.keys.otel;
        let collector = match trace_exporter {
            None if is_wanted.is_some() || of_exporter(host, "ENDPOINT").is_some() => Collector::of_variables(host)?,
            None | Some(TraceExporter::None) => return Ok(None),
            Some(TraceExporter::OtlpHttp(keys)) => Collector::of_keys(&keys)?,
            Some(TraceExporter::OtlpGrpc {}) => return Err(SettingsError::Protocol("otlp-grpc".into())),
            Some(TraceExporter::Statsig) => return Err(SettingsError::Protocol("statsig".into())),
        };

        let own = [("service.name", "latigo"), ("service.version", env!("CARGO_PKG_VERSION"))];
        let mut resource = BTreeMap::from(own.map(|(name, value)| (name.to_owned(), value.to_owned())));
        resource.extend(pairs(named(host, "OTEL_RESOURCE_ATTRIBUTES".into()))?);
        resource.extend(host.variable("OTEL_SERVICE_NAME").map(|name| ("service.name".into(), name.into())));
        resource.extend(environment.map(|name| ("deployment.environment.name".into(), name)));
        let (proxy, except) = host.proxy(collector.url.scheme() == "https");
        let wants_all = capture_content || is_true("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT");
        Ok(Some(Self {
            collector,
            proxy: proxy.map(|url| Proxy { url: url.into(), except }),
            resource,
            delay: milliseconds(named(host, "OTEL_BSP_SCHEDULE_DELAY".into()))?.unwrap_or(DEFAULT_DELAY),
            timeout: milliseconds(of_exporter(host, "TIMEOUT"))?.filter(|time| !time.is_zero()),
            content_target: wants_all.then_some(spans::CONTENT).or(log_user_prompt.then_some(spans::PROMPTS)),
            parent: host.variable("TRACEPARENT").and_then(Ids::of_traceparent),
        }))
    }
}

impl Collector {
    fn of_keys(keys: &OtlpHttpKeys) -> Result<Self, SettingsError> {
        let headers = keys.headers.iter().map(|(name, value)| (name.clone(), value.0.clone()));
        Self::new(&keys.endpoint.0, keys.protocol, headers.collect())
    }

    fn of_variables(host: &Host) -> Result<Self, SettingsError> {
        let encoding = match of_exporter(host, "PROTOCOL").map(|(_, protocol)| protocol) {
            None | Some("http/protobuf") => OtlpEncoding::Binary,
            Some("http/json") => OtlpEncoding::Json,
            Some(other) => return Err(SettingsError::Protocol(other.into())),
        };
        let base = host.variable("OTEL_EXPORTER_OTLP_ENDPOINT").unwrap_or(LOCAL_COLLECTOR).trim_end_matches('/');
        let under_base = format!("{base}/v1/traces");
        let url = host.variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").unwrap_or(&under_base);
        Self::new(url, encoding, pairs(of_exporter(host, "HEADERS"))?)
    }

    fn new(url: &str, encoding: OtlpEncoding, headers: Vec<(String, String)>) -> Result<Self, SettingsError> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let header = |(name, value): (String, String)| {
            let mut value = HeaderValue::try_from(value).ok()?;
            value.set_sensitive(true);
            Some((HeaderName::try_from(name).ok()?, value))
        };
        let headers = headers.into_iter().map(header).collect::<Option<_>>().ok_or(SettingsError::Header)?;
        Ok(Self { url: url.ok_or(SettingsError::Endpoint)?, encoding, headers })
    }
}

fn named(host: &Host, name: String) -> Option<Variable<'_>> {
    host.variable(&name).map(|value| (name, value.trim()))
}

/// The variable for traces, or else the one for every signal.
fn of_exporter<'a>(host: &'a Host, setting: &str) -> Option<Variable<'a>> {
    ["TRACES_", ""].into_iter().find_map(|signal| named(host, format!("OTEL_EXPORTER_OTLP_{signal}{setting}")))
}

fn pairs(variable: Option<Variable<'_>>) -> Result<Vec<(String, String)>, SettingsError> {
    let Some((name, list)) = variable else { return Ok(Vec::new()) };
    let decoded = |text: &str| percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
    let pair = |text: &str| text.split_once('=').map(|(key, value)| (decoded(key), decoded(value)));
    list.split(',')
        .filter(|text| !text.trim().is_empty())
        .map(pair)
        .collect::<Option<_>>()
        .ok_or(SettingsError::Pairs(name))
}

fn milliseconds(variable: Option<Variable<'_>>) -> Result<Option<Duration>, SettingsError> {
    let parse = |(name, text): Variable<'_>| text.parse::<u32>().map_err(|_| SettingsError::Milliseconds(name));
    Ok(variable.map(parse).transpose()?.map(|count| Duration::from_millis(count.into())))
}
